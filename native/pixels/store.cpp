#include "pixels/store.h"

#include "pixels/rearrange.h"

namespace feedline::pixels {
namespace {

uint32_t shift_rounding_to_even(uint32_t value, int shift) {
  return (value + (1u << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

uint16_t to_bfloat16(float value) {
  return static_cast<uint16_t>(shift_rounding_to_even(std::bit_cast<uint32_t>(value), 16));
}

uint16_t to_float16(float value) {
  constexpr uint32_t kOverflow = 0x477ff000, kSmallestNormal = 0x38800000, kInfinity = 0x7c00;
  const uint32_t bits = std::bit_cast<uint32_t>(value), magnitude = bits & 0x7fffffff;
  const uint32_t sign = bits >> 16 & 0x8000;
  if (magnitude >= kOverflow) return static_cast<uint16_t>(sign | kInfinity);
  if (magnitude >= kSmallestNormal) {
    return static_cast<uint16_t>(sign | shift_rounding_to_even(magnitude - ((127 - 15) << 23), 13));
  }
  // Adding one half leaves the value, rounded to float16's smallest step, in the lowest bits.
  const float aligned = std::bit_cast<float>(magnitude) + 0.5f;
  return static_cast<uint16_t>(sign |
                               (std::bit_cast<uint32_t>(aligned) - std::bit_cast<uint32_t>(0.5f)));
}

template <class T, class Narrow>
void convert_to(const uint8_t* in, size_t count, const Pattern& pattern, void* out, Narrow narrow) {
  for (size_t start = 0; start < count; start += Pattern::kPeriod) {
    const size_t length = std::min<size_t>(Pattern::kPeriod, count - start);
    for (size_t i = 0; i < length; ++i) {
      static_cast<T*>(out)[start + i] = narrow(in[start + i] * pattern.scale[i] + pattern.bias[i]);
    }
  }
}

Pattern pattern_of(const Store& step, int first_channel, int channels) {
  Pattern pattern;
  for (int i = 0; i < Pattern::kPeriod; ++i) {
    pattern.scale[i] = step.scale[first_channel + i % channels];
    pattern.bias[i] = step.bias[first_channel + i % channels];
  }
  return pattern;
}

}  // namespace

void portable::convert(const uint8_t* in, size_t count, const Pattern& pattern, DataType type,
                       void* out) {
  if (type == DataType::kFloat32) {
    convert_to<float>(in, count, pattern, out, [](float value) { return value; });
  } else if (type == DataType::kFloat16) {
    convert_to<uint16_t>(in, count, pattern, out, to_float16);
  } else {
    convert_to<uint16_t>(in, count, pattern, out, to_bfloat16);
  }
}

void store(const Store& step, const Image& in, Format format, void* out, Scratch& memory) {
  const auto convert_run = FEEDLINE_DISPATCH(convert);
  const bool unchanged = format.type == DataType::kUint8;
  auto* to = static_cast<uint8_t*>(out);

  if (format.channels_last && in.channels > 1) {
    const size_t count = static_cast<size_t>(in.width) * in.channels;
    const Pattern pattern = pattern_of(step, 0, in.channels);
    uint8_t* joined = memory.reserve(count + Image::kReadSlack);
    for (int y = 0; y < in.height; ++y, to += count * size_of(format.type)) {
      interleave_row(in, y, unchanged ? to : joined);
      if (!unchanged) convert_run(joined, count, pattern, format.type, to);
    }
    return;
  }

  const bool gapless = in.row_stride == in.width;
  const int runs = gapless ? 1 : in.height;
  const size_t count = static_cast<size_t>(in.width) * (in.height / runs);
  for (int channel = 0; channel < in.channels; ++channel) {
    const Pattern pattern = pattern_of(step, channel, 1);
    for (int y = 0; y < runs; ++y, to += count * size_of(format.type)) {
      if (unchanged) {
        std::memcpy(to, in.row(channel, y), count);
      } else {
        convert_run(in.row(channel, y), count, pattern, format.type, to);
      }
    }
  }
}

}  // namespace feedline::pixels
