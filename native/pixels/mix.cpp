#include "pixels/mix.h"

#include "pixels/floats.h"
#include "pixels/vectorized.h"

namespace feedline::pixels {
namespace {

template <DataType kType>
FEEDLINE_INLINE void mix_loop(Strip strip, float weight) {
  auto* values = static_cast<Stored<kType>*>(strip.first);
  alignas(32) float previous[Strip::kLongest];
  const auto* last = values + (strip.images - 1) * strip.stride;
  for (size_t i = 0; i < strip.length; ++i) previous[i] = widen<kType>(last[i]);
  for (size_t image = 0; image < strip.images; ++image, values += strip.stride) {
    for (size_t i = 0; i < strip.length; ++i) {
      const float own = widen<kType>(values[i]);
      values[i] = narrow<kType>(own * weight + previous[i] * (1 - weight));
      previous[i] = own;
    }
  }
}

}  // namespace

void mix(const Strip& strip, DataType type, float weight) {
  switch (type) {
    case DataType::kUint8:
      return vectorized<mix_loop<DataType::kUint8>>(strip, weight);
    case DataType::kFloat32:
      return vectorized<mix_loop<DataType::kFloat32>>(strip, weight);
    case DataType::kFloat16:
      return vectorized<mix_loop<DataType::kFloat16>>(strip, weight);
    default:
      return vectorized<mix_loop<DataType::kBfloat16>>(strip, weight);
  }
}

}  // namespace feedline::pixels
