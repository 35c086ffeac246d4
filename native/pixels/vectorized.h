// Compiles one plain loop for the paths, which therefore give the same bytes.
#pragma once

#include "pixels/image.h"
#include "runtime/cpu.h"

namespace feedline::pixels {

#if FEEDLINE_X86
template <auto kLoop, class... Arguments>
FEEDLINE_AVX2 void with_avx2(const Arguments&... arguments) {
  kLoop(arguments...);
}

template <auto kLoop, class... Arguments>
FEEDLINE_AVX512 void with_avx512(const Arguments&... arguments) {
  kLoop(arguments...);
}
#endif

// `kLoop` is FEEDLINE_INLINE. It must choose between integers only: compilers do not vectorise a
// choice between floats. The plain build has the vectors that every processor of its kind has:
// SSE2 or NEON.
template <auto kLoop, class... Arguments>
void vectorized(const Arguments&... arguments) {
#if FEEDLINE_X86
  if (path() == Path::kAvx512) return with_avx512<kLoop>(arguments...);
  if (path() == Path::kAvx2) return with_avx2<kLoop>(arguments...);
#endif
  kLoop(arguments...);
}

// A row's length in whole vectors, so that no remainder loop runs.
FEEDLINE_INLINE int whole_vectors(int width) {
  return (width + Image::kRowAlignment - 1) & -Image::kRowAlignment;
}

FEEDLINE_INLINE int smaller(int a, int b) { return a < b ? a : b; }
FEEDLINE_INLINE int larger(int a, int b) { return a > b ? a : b; }
FEEDLINE_INLINE int clamped(int value, int least, int most) {
  return smaller(larger(value, least), most);
}

// Truncates and clips. `value` must be within the range of int.
FEEDLINE_INLINE uint8_t to_pixel(float value) {
  return static_cast<uint8_t>(clamped(static_cast<int>(value), 0, 255));
}

}  // namespace feedline::pixels
