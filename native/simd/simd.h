// Vector kernels from one source, for SSE4, AVX2, AVX-512 and NEON.
//
// Kernels use the compiler's vector types, and the operations of common.h and of x86.h or neon.h.
// They lie in a header without a guard, which is compiled once for each path:
//
//   namespace portable { void brighten(...) {...} }
//   #define FEEDLINE_KERNELS "pixels/brighten_simd.h"
//   #include "simd/each_path.h"
//   ...
//   FEEDLINE_SIMD(brighten)(...);
//
// A vector has 1, 2 or 4 lanes of 16 bytes. Zips, packs and shuffles stay within their lane.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "runtime/cpu.h"

#if FEEDLINE_ARM
#include <arm_neon.h>
#endif

#define FEEDLINE_PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef __clang__
#define FEEDLINE_BEGIN_TARGET(features) \
  FEEDLINE_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define FEEDLINE_END_TARGET FEEDLINE_PRAGMA(clang attribute pop)
#else
#define FEEDLINE_BEGIN_TARGET(features) \
  FEEDLINE_PRAGMA(GCC push_options) FEEDLINE_PRAGMA(GCC target(features))
#define FEEDLINE_END_TARGET FEEDLINE_PRAGMA(GCC pop_options)
#endif

#if FEEDLINE_X86
#define FEEDLINE_SIMD(kernel) \
  (::feedline::simd::of_path({portable::kernel, sse4::kernel, avx2::kernel, avx512::kernel}))
#elif FEEDLINE_ARM
#define FEEDLINE_SIMD(kernel) (::feedline::simd::of_path({portable::kernel, neon::kernel}))
#else
#define FEEDLINE_SIMD(kernel) (portable::kernel)
#endif

namespace feedline::simd {

template <class Kernel, size_t kPaths>
Kernel of_path(const Kernel (&kernels)[kPaths]) {
  return kernels[static_cast<size_t>(path())];
}

#define FEEDLINE_KERNELS "simd/common.h"
#include "simd/each_path.h"

}  // namespace feedline::simd
