// Run-time choice between the paths: builds of the same kernels, which give the same bytes.
#pragma once

#if defined(__x86_64__)
// GCC 12 warns of the vectors that its own AVX-512 intrinsics leave undefined.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#define FEEDLINE_X86 1
#define FEEDLINE_SSE4_FEATURES "sse4.2"
#define FEEDLINE_AVX2_FEATURES "avx2,bmi,bmi2,f16c,movbe"
// VBMI leaves out the first processors with AVX-512, which lower their clock for it.
#define FEEDLINE_AVX512_FEATURES \
  "avx2,bmi,bmi2,f16c,movbe,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vnni"
// Function attributes rather than compiler flags, so that no inline function shared with the
// portable path is ever emitted with instructions that the processor may lack.
#define FEEDLINE_AVX2 __attribute__((target(FEEDLINE_AVX2_FEATURES)))
#define FEEDLINE_AVX512 __attribute__((target(FEEDLINE_AVX512_FEATURES)))
// For code that has only these two builds. Vector kernels use FEEDLINE_SIMD.
#define FEEDLINE_DISPATCH(kernel) (::feedline::vector_path() ? avx2::kernel : portable::kernel)
#else
#define FEEDLINE_X86 0
#define FEEDLINE_DISPATCH(kernel) (portable::kernel)
#endif

#if defined(__aarch64__)
#define FEEDLINE_ARM 1
#else
#define FEEDLINE_ARM 0
#endif

#define FEEDLINE_INLINE inline __attribute__((always_inline))

namespace feedline {

// A processor that has a path has those before it too.
#if FEEDLINE_X86
enum class Path { kPortable, kSse4, kAvx2, kAvx512 };
inline constexpr const char* kPathNames[] = {"portable", "sse4", "avx2", "avx512"};
#else
enum class Path { kPortable, kNeon };
inline constexpr const char* kPathNames[] = {"portable", "neon"};
#endif

Path fastest_path();
Path path();

// Tests compare the paths. Asking for one that the processor lacks gives its fastest.
void set_path(Path wanted);

// Whether the path has AVX2, or NEON.
bool vector_path();

// Chooses the fastest path, or the portable one.
void set_vector_path(bool enabled);

}  // namespace feedline
