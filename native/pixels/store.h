// The store step: scales pixels and writes them into the batch, in its layout and type.
#pragma once

#include <array>

#include "pixels/image.h"
#include "runtime/cpu.h"

namespace feedline::pixels {

// The numbers are shared with feedline/_plan/output.py.
enum class DataType { kUint8, kFloat32, kFloat16, kBfloat16, kInt64, kCount };

constexpr size_t size_of(DataType type) {
  constexpr size_t kSizes[] = {1, 4, 2, 2, 8};
  return kSizes[static_cast<int>(type)];
}

struct Format {
  DataType type;
  bool channels_last;
};

// pixel * scale + bias in float32, rounded after each operation. uint8 is stored unchanged.
struct Store {
  std::array<float, kMaxChannels> scale, bias;
};

// Writes exactly width * height * channels values.
void store(const Store& step, const Image& in, Format format, void* out, Scratch& memory);

// Scales and biases for a run of values. They repeat with a period that suits every channel count
// and is a whole number of vectors.
struct Pattern {
  static constexpr int kPeriod = 48;
  alignas(64) float scale[kPeriod], bias[kPeriod];
  // Whether float32 may be written past the cache. Only `store` sets it, since that needs a fence.
  bool streaming = false;
};

// May read, but never writes, past the end of the run.
void convert(const uint8_t* in, size_t count, const Pattern& pattern, DataType type, void* out);

}  // namespace feedline::pixels
