#include "planes/store.h"

#include "pixels/floats.h"
#include "pixels/vectorized.h"

namespace feedline::planes {
namespace {

using pixels::DataType;

// `narrow` would make NaN infinite or zero.
template <DataType kType>
FEEDLINE_INLINE pixels::Stored<kType> narrow_with_nan(float value) {
  if constexpr (kType == DataType::kFloat32) {
    return value;
  } else {
    const bool is_nan = (std::bit_cast<uint32_t>(value) & 0x7fffffff) > 0x7f800000;
    return pixels::narrow<kType>(value) | (is_nan ? 0x7fff : 0);
  }
}

template <DataType kType>
FEEDLINE_INLINE void store_loop(const Planes<float>& in, const std::span<const float>& scales,
                                const std::span<const float>& biases, bool channels_last,
                                void* out) {
  const ptrdiff_t width = in.width, channels = in.channels;
  const bool interleaves = channels_last && channels > 1;
  for (ptrdiff_t y = 0; y < in.height; ++y) {
    for (int channel = 0; channel < channels; ++channel) {
      const float* __restrict from = in.row(channel, y);
      const float scale = scales[channel], bias = biases[channel];
      auto* __restrict to = static_cast<pixels::Stored<kType>*>(out) +
                            (interleaves ? y * width * channels + channel
                                         : (channel * ptrdiff_t{in.height} + y) * width);
      const auto value = [&](int x) { return narrow_with_nan<kType>(from[x] * scale + bias); };
      if (interleaves) {
        for (int x = 0; x < width; ++x) to[x * channels] = value(x);
      } else {
        for (int x = 0; x < width; ++x) to[x] = value(x);
      }
    }
  }
}

template <class T, class Out>
FEEDLINE_INLINE void classes_loop(const Planes<T>& in, Out* out) {
  const int width = in.width;
  for (int channel = 0; channel < in.channels; ++channel) {
    for (int y = 0; y < in.height; ++y, out += width) {
      const T* __restrict from = in.row(channel, y);
      Out* __restrict to = out;
      for (int x = 0; x < width; ++x) to[x] = static_cast<Out>(from[x]);
    }
  }
}

}  // namespace

void store(const Planes<float>& in, std::span<const float> scale, std::span<const float> bias,
           pixels::Format format, void* out) {
  using pixels::vectorized;
  if (format.type == DataType::kFloat32) {
    vectorized<store_loop<DataType::kFloat32>>(in, scale, bias, format.channels_last, out);
  } else if (format.type == DataType::kFloat16) {
    vectorized<store_loop<DataType::kFloat16>>(in, scale, bias, format.channels_last, out);
  } else {
    vectorized<store_loop<DataType::kBfloat16>>(in, scale, bias, format.channels_last, out);
  }
}

template <class T, class Out>
void store_classes(const Planes<T>& in, Out* out) {
  pixels::vectorized<classes_loop<T, Out>>(in, out);
}

template void store_classes(const Planes<uint8_t>&, uint8_t*);
template void store_classes(const Planes<uint8_t>&, int64_t*);
template void store_classes(const Planes<int64_t>&, uint8_t*);
template void store_classes(const Planes<int64_t>&, int64_t*);

}  // namespace feedline::planes
