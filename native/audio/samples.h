// Turns the interleaved samples of a file or a decoder into rows of floats.
#pragma once

#include <cstddef>

#include "runtime/bytes.h"

namespace feedline::audio {

// All are little-endian. The numbers are shared with _codecs/audio/samples.py.
enum class SampleType { kUint8, kInt16, kInt24, kInt32, kFloat32, kFloat64 };

size_t bytes_of(SampleType type);

// Writes channel c to out + c * stride, or with `mono` the mean of all channels to `out`. Integers
// are scaled to [-1, 1). Returns whether every result is finite.
bool unpack_samples(Bytes in, SampleType type, size_t channels, bool mono, float* out,
                    size_t stride);

}  // namespace feedline::audio
