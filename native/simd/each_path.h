// Compiles the header that FEEDLINE_KERNELS names once for each vector path, in a namespace of the
// path's name. There, `narrower` is the path before it. See simd.h.

namespace portable {}

#if FEEDLINE_X86

#define FEEDLINE_VECTOR_BYTES 16
FEEDLINE_BEGIN_TARGET(FEEDLINE_SSE4_FEATURES)
namespace sse4 {
using namespace ::feedline::simd::sse4;
namespace narrower = portable;
#include FEEDLINE_KERNELS
}  // namespace sse4
FEEDLINE_END_TARGET
#undef FEEDLINE_VECTOR_BYTES

#define FEEDLINE_VECTOR_BYTES 32
FEEDLINE_BEGIN_TARGET(FEEDLINE_AVX2_FEATURES)
namespace avx2 {
using namespace ::feedline::simd::avx2;
namespace narrower = sse4;
#include FEEDLINE_KERNELS
}  // namespace avx2
FEEDLINE_END_TARGET
#undef FEEDLINE_VECTOR_BYTES

#define FEEDLINE_VECTOR_BYTES 64
FEEDLINE_BEGIN_TARGET(FEEDLINE_AVX512_FEATURES)
namespace avx512 {
using namespace ::feedline::simd::avx512;
namespace narrower = avx2;
#include FEEDLINE_KERNELS
}  // namespace avx512
FEEDLINE_END_TARGET
#undef FEEDLINE_VECTOR_BYTES

#elif FEEDLINE_ARM

#define FEEDLINE_VECTOR_BYTES 16
namespace neon {
using namespace ::feedline::simd::neon;
namespace narrower = portable;
#include FEEDLINE_KERNELS
}  // namespace neon
#undef FEEDLINE_VECTOR_BYTES

#endif

#undef FEEDLINE_KERNELS
