#include "pixels/store.h"

#include "pixels/floats.h"
#include "pixels/rearrange.h"
#include "simd/simd.h"

namespace feedline::pixels {
namespace {

namespace portable {

template <DataType kType>
void convert_to(const uint8_t* in, size_t count, const Pattern& pattern, void* out) {
  for (size_t start = 0; start < count; start += Pattern::kPeriod) {
    const size_t length = std::min<size_t>(Pattern::kPeriod, count - start);
    for (size_t i = 0; i < length; ++i) {
      static_cast<Stored<kType>*>(out)[start + i] =
          narrow<kType>(in[start + i] * pattern.scale[i] + pattern.bias[i]);
    }
  }
}

void convert(const uint8_t* in, size_t count, const Pattern& pattern, DataType type, void* out) {
  if (type == DataType::kFloat32) {
    convert_to<DataType::kFloat32>(in, count, pattern, out);
  } else if (type == DataType::kFloat16) {
    convert_to<DataType::kFloat16>(in, count, pattern, out);
  } else {
    convert_to<DataType::kBfloat16>(in, count, pattern, out);
  }
}

void end_streaming() {}

}  // namespace portable

#define FEEDLINE_KERNELS "pixels/store_simd.h"
#include "simd/each_path.h"

// A batch of such images is larger than the cache, and an ordinary store would first read each line
// from memory. Streaming takes 18 microseconds for 224 x 224 pixels, against 54.
bool is_large(const Image& image) {
  return int64_t{image.width} * image.height * image.channels >= 32768;
}

Pattern pattern_of(const Store& step, const Image& in, int first_channel, int channels) {
  Pattern pattern;
  pattern.streaming = is_large(in);
  for (int i = 0; i < Pattern::kPeriod; ++i) {
    pattern.scale[i] = step.scale[first_channel + i % channels];
    pattern.bias[i] = step.bias[first_channel + i % channels];
  }
  return pattern;
}

void write_rows(const Store& step, const Image& in, Format format, void* out, Scratch& memory) {
  const auto convert_run = FEEDLINE_SIMD(convert);
  const bool unchanged = format.type == DataType::kUint8;
  auto* to = static_cast<uint8_t*>(out);

  if (format.channels_last && in.channels > 1) {
    const size_t count = static_cast<size_t>(in.width) * in.channels;
    const Pattern pattern = pattern_of(step, in, 0, in.channels);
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
    const Pattern pattern = pattern_of(step, in, channel, 1);
    for (int y = 0; y < runs; ++y, to += count * size_of(format.type)) {
      if (unchanged) {
        std::memcpy(to, in.row(channel, y), count);
      } else {
        convert_run(in.row(channel, y), count, pattern, format.type, to);
      }
    }
  }
}

}  // namespace

void convert(const uint8_t* in, size_t count, const Pattern& pattern, DataType type, void* out) {
  FEEDLINE_SIMD(convert)(in, count, pattern, type, out);
}

void store(const Store& step, const Image& in, Format format, void* out, Scratch& memory) {
  write_rows(step, in, format, out, memory);
  if (is_large(in)) FEEDLINE_SIMD(end_streaming)();
}

}  // namespace feedline::pixels
