#include "jpeg/idct.h"

#include <algorithm>

#include "simd/simd.h"

namespace feedline::jpeg {
namespace {

using namespace idct;

namespace portable {

using Block = int16_t[8][8];

// Unsigned, so that sums of absurd coefficients wrap.
FEEDLINE_INLINE uint32_t dot(int16_t a, int16_t b, Pair factors) {
  return static_cast<uint32_t>(a * factors.a + b * factors.b);
}

// Transforms the columns. Compilers make one vector of the eight.
template <int kShift>
FEEDLINE_INLINE void transform(const Block& in, Block& out) {
  const auto finish = [](uint32_t sum) {
    const int32_t value = static_cast<int32_t>(sum + (1u << (kShift - 1))) >> kShift;
    return static_cast<int16_t>(std::clamp<int32_t>(value, INT16_MIN, INT16_MAX));
  };
  for (int x = 0; x < 8; ++x) {
    const uint32_t sum = dot(in[0][x], in[4][x], kEvenSum),
                   difference = dot(in[0][x], in[4][x], kEvenDifference);
    const uint32_t outer = dot(in[2][x], in[6][x], kEvenOuter),
                   inner = dot(in[2][x], in[6][x], kEvenInner);
    const uint32_t even[4] = {sum + outer, difference + inner, difference - inner, sum - outer};
    for (int y = 0; y < 4; ++y) {
      const uint32_t odd = dot(in[1][x], in[3][x], kOdd13[y]) + dot(in[5][x], in[7][x], kOdd57[y]);
      out[y][x] = finish(even[y] + odd);
      out[7 - y][x] = finish(even[y] - odd);
    }
  }
}

void inverse_block(const int16_t* coefficients, const int16_t* quantization, uint8_t* out,
                   ptrdiff_t stride) {
  Block in, result;
  for (int i = 0; i < 64; ++i)
    in[i / 8][i % 8] = static_cast<int16_t>(coefficients[i] * quantization[i]);
  transform<kColumnShift>(in, result);
  for (int i = 0; i < 64; ++i) in[i / 8][i % 8] = result[i % 8][i / 8];
  transform<kRowShift>(in, result);
  for (int y = 0; y < 8; ++y) {
    for (int x = 0; x < 8; ++x) {
      out[y * stride + x] = static_cast<uint8_t>(std::clamp<int>(result[x][y], -128, 127) + 128);
    }
  }
}

void inverse_dct(BlockRow blocks, const int16_t* quantization, uint8_t* out, ptrdiff_t stride) {
  for (int i = 0; i < blocks.count; ++i) {
    inverse_block(blocks.at(i), quantization, out + 8 * i, stride);
  }
}

}  // namespace portable

#define FEEDLINE_KERNELS "jpeg/idct_simd.h"
#include "simd/each_path.h"

}  // namespace

InverseDct full_inverse_dct() { return FEEDLINE_SIMD(inverse_dct); }

}  // namespace feedline::jpeg
