#include "pixels/fill.h"

#include <cmath>
#include <numbers>

#include "pixels/colors.h"
#include "pixels/floats.h"
#include "pixels/vectorized.h"

namespace feedline::pixels {
namespace {

// MurmurHash3's finaliser.
FEEDLINE_INLINE uint32_t scramble(uint32_t bits) {
  bits = (bits ^ bits >> 16) * 0x85ebca6b;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35;
  return bits ^ bits >> 16;
}

// Pixel x of this row of the rectangle has the random bits scramble(key + x).
uint32_t row_key(uint32_t seed, int channel, int y) {
  return scramble(seed ^ scramble(y * kMaxChannels + channel));
}

constexpr int kQuantileBits = 12;

// The standard normal distribution, as equally likely values.
const auto& quantiles() {
  static const auto table = [] {
    std::array<float, 1 << kQuantileBits> values;
    for (size_t i = 0; i < values.size(); ++i) {
      double at = 0;
      for (double stride = 2; stride > 1e-6; stride /= 2) {
        const double share = std::erfc(-at / std::numbers::sqrt2) / 2;
        at += share < (i + 0.5) / values.size() ? stride : -stride;
      }
      values[i] = static_cast<float>(at);
    }
    return values;
  }();
  return table;
}

FEEDLINE_INLINE void noise_row(uint32_t key, int width, uint8_t* out) {
  for (int x = 0; x < width; ++x) out[x] = static_cast<uint8_t>(scramble(key + x));
}

template <DataType kType>
FEEDLINE_INLINE void erase_loop(const Erase& step, const Store& store, const Image& image,
                                bool channels_last, void* out) {
  const float* normal = quantiles().data();
  const int width = step.area.width;
  const ptrdiff_t next = channels_last ? image.channels : 1;
  const ptrdiff_t plane = channels_last ? 1 : ptrdiff_t{image.width} * image.height;
  for (int channel = 0; channel < image.channels; ++channel) {
    // Rounding errors must not keep a value of zero from being zero.
    const float scaled = step.mean[channel] * store.scale[channel];
    const float sum = scaled + store.bias[channel];
    const float mean = std::abs(sum) < 1e-6f * std::abs(scaled) ? 0 : sum;
    const float deviation = step.deviation[channel] * store.scale[channel];
    for (int y = 0; y < step.area.height; ++y) {
      const ptrdiff_t first = ptrdiff_t{step.area.y + y} * image.width + step.area.x;
      auto* to = static_cast<Stored<kType>*>(out) + channel * plane + first * next;
      if (deviation == 0) {
        const auto value = narrow<kType>(mean);
        for (int x = 0; x < width; ++x) to[x * next] = value;
        continue;
      }
      const uint32_t key = row_key(step.seed, channel, y);
      for (int x = 0; x < width; ++x) {
        const float noise = normal[scramble(key + x) >> (32 - kQuantileBits)];
        to[x * next] = narrow<kType>(mean + deviation * noise);
      }
    }
  }
}

}  // namespace

Image fill(const Fill& step, const Image& in, Scratch& memory) {
  const Image out = Image::allocate(memory, in.width, in.height, in.channels);
  const Image area = out.cropped(step.area);
  for (int channel = 0; channel < in.channels; ++channel) {
    copy_plane(in, channel, out, channel);
    for (int y = 0; y < area.height; ++y) {
      if (step.noisy) {
        vectorized<noise_row>(row_key(step.seed, channel, y), area.width, area.row(channel, y));
      } else {
        std::memset(area.row(channel, y), step.color[channel], area.width);
      }
    }
  }
  return out;
}

void erase(const Erase& step, const Store& store, const Image& image, Format format, void* out) {
  if (format.type == DataType::kFloat32) {
    vectorized<erase_loop<DataType::kFloat32>>(step, store, image, format.channels_last, out);
  } else if (format.type == DataType::kFloat16) {
    vectorized<erase_loop<DataType::kFloat16>>(step, store, image, format.channels_last, out);
  } else {
    vectorized<erase_loop<DataType::kBfloat16>>(step, store, image, format.channels_last, out);
  }
}

}  // namespace feedline::pixels
