// Run-time choice between the vector kernels and their portable twins.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#define FEEDLINE_X86 1
// A function attribute rather than a compiler flag, so that no inline function shared with the
// portable path is ever emitted with instructions that the processor may lack.
#define FEEDLINE_AVX2 __attribute__((target("avx2,bmi,bmi2,f16c,movbe")))
#define FEEDLINE_DISPATCH(kernel) (::feedline::vector_path() ? avx2::kernel : portable::kernel)
#else
#define FEEDLINE_X86 0
#define FEEDLINE_DISPATCH(kernel) (portable::kernel)
#endif

#define FEEDLINE_INLINE inline __attribute__((always_inline))

namespace feedline {

bool vector_path();

// Tests compare the two paths. Asking for vectors on a processor without them changes nothing.
void set_vector_path(bool enabled);

}  // namespace feedline
