#include "audio/samples.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace feedline::audio {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Int24 {
  uint8_t low, middle;
  int8_t high;
};

float as_float(uint8_t sample) { return (sample - 128) * 0x1p-7f; }
float as_float(int16_t sample) { return sample * 0x1p-15f; }
float as_float(Int24 sample) {
  return (sample.high * 65536 + sample.middle * 256 + sample.low) * 0x1p-23f;
}
float as_float(int32_t sample) { return static_cast<float>(sample) * 0x1p-31f; }
float as_float(float sample) { return sample; }
float as_float(double sample) { return static_cast<float>(sample); }

// With a constant number of channels, the compiler makes vector code of it.
template <class T, class Count>
void average(const uint8_t* in, size_t frames, size_t step, Count channels, float* __restrict out) {
  const auto sample = [in](size_t at) {
    T value;
    std::memcpy(&value, in + at * sizeof value, sizeof value);
    return as_float(value);
  };
  const auto run = [&](auto next) {
    for (size_t frame = 0; frame < frames; ++frame) {
      float sum = sample(frame * next);
      for (size_t channel = 1; channel < channels; ++channel) sum += sample(frame * next + channel);
      out[frame] = sum / static_cast<float>(channels);
    }
  };
  step == channels ? run(channels) : run(step);
}

template <size_t kValue>
using Constant = std::integral_constant<size_t, kValue>;

template <class T>
bool unpack(Bytes in, size_t channels, bool mono, float* out, size_t stride) {
  const size_t frames = in.size() / sizeof(T) / channels, rows = mono ? 1 : channels;
  int finite = 1;
  for (size_t row = 0; row < rows; ++row, out += stride) {
    const uint8_t* first = in.data() + row * sizeof(T);
    if (rows == channels) {
      average<T>(first, frames, channels, Constant<1>{}, out);
    } else if (channels == 2) {
      average<T>(first, frames, channels, Constant<2>{}, out);
    } else {
      average<T>(first, frames, channels, channels, out);
    }
    for (size_t frame = 0; std::is_floating_point_v<T> && frame < frames; ++frame) {
      finite &= std::abs(out[frame]) <= std::numeric_limits<float>::max();
    }
  }
  return finite;
}

}  // namespace

size_t bytes_of(SampleType type) {
  constexpr size_t kSizes[] = {1, 2, 3, 4, 4, 8};
  return kSizes[static_cast<int>(type)];
}

bool unpack_samples(Bytes in, SampleType type, size_t channels, bool mono, float* out,
                    size_t stride) {
  constexpr std::array kByType{unpack<uint8_t>, unpack<int16_t>, unpack<Int24>,
                               unpack<int32_t>, unpack<float>,   unpack<double>};
  return kByType[static_cast<int>(type)](in, channels, mono, out, stride);
}

}  // namespace feedline::audio
