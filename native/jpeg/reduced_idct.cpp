#include "jpeg/reduced_idct.h"

#include <algorithm>
#include <array>

namespace feedline::jpeg {
namespace {

constexpr int kBits = 12, kKeptBits = 3;

// cos(i * pi / 16) / 2, with kBits fractional bits.
constexpr int kHalfCosines[9] = {2048, 2009, 1892, 1703, 1448, 1138, 784, 400, 0};

// [frequency][sample]. The scale is the 8-point transform's, so that brightness is kept.
template <int kSize>
constexpr auto kBasis = [] {
  std::array<std::array<int32_t, kSize>, kSize> basis{};
  for (int frequency = 0; frequency < kSize; ++frequency) {
    for (int sample = 0; sample < kSize; ++sample) {
      int angle = frequency ? (2 * sample + 1) * frequency * (8 / kSize) % 32 : 4;
      angle = std::min(angle, 32 - angle);
      basis[frequency][sample] = angle <= 8 ? kHalfCosines[angle] : -kHalfCosines[16 - angle];
    }
  }
  return basis;
}();

constexpr int32_t rounded(int32_t sum, int shift) { return (sum + (1 << (shift - 1))) >> shift; }

template <int kWidth, int kHeight>
FEEDLINE_INLINE void inverse_row(BlockRow blocks, const int16_t* quantization, uint8_t* out,
                                 ptrdiff_t stride) {
  for (int i = 0; i < blocks.count; ++i, out += kWidth) {
    const int16_t* block = blocks.at(i);
    int32_t rows[kHeight][kWidth] = {};
    for (int v = 0; v < kHeight; ++v) {
      for (int u = 0; u < kWidth; ++u) {
        const int32_t coefficient =
            static_cast<int16_t>(block[8 * v + u] * quantization[8 * v + u]);
        for (int x = 0; x < kWidth; ++x) rows[v][x] += coefficient * kBasis<kWidth>[u][x];
      }
      for (int32_t& value : rows[v])
        value = static_cast<int16_t>(rounded(value, kBits - kKeptBits));
    }
    for (int y = 0; y < kHeight; ++y) {
      uint8_t samples[kWidth];
      for (int x = 0; x < kWidth; ++x) {
        int32_t sum = 0;
        for (int v = 0; v < kHeight; ++v) sum += rows[v][x] * kBasis<kHeight>[v][y];
        samples[x] =
            static_cast<uint8_t>(std::clamp(rounded(sum, kBits + kKeptBits) + 128, 0, 255));
      }
      std::copy_n(samples, kWidth, out + y * stride);
    }
  }
}

}  // namespace

namespace portable {
template <int kWidth, int kHeight>
void reduced(BlockRow blocks, const int16_t* quantization, uint8_t* out, ptrdiff_t stride) {
  inverse_row<kWidth, kHeight>(blocks, quantization, out, stride);
}
}  // namespace portable

#if FEEDLINE_X86
namespace avx2 {
template <int kWidth, int kHeight>
FEEDLINE_AVX2 void reduced(BlockRow blocks, const int16_t* quantization, uint8_t* out,
                           ptrdiff_t stride) {
  inverse_row<kWidth, kHeight>(blocks, quantization, out, stride);
}
}  // namespace avx2
#endif

namespace {

template <int kWidth, int kHeight>
InverseDct pick() {
#if FEEDLINE_X86
  if (vector_path()) return avx2::reduced<kWidth, kHeight>;
#endif
  return portable::reduced<kWidth, kHeight>;
}

template <int kShorter>
InverseDct pick_shape(int width, int height) {
  if (width == height) return pick<kShorter, kShorter>();
  return width > height ? pick<2 * kShorter, kShorter>() : pick<kShorter, 2 * kShorter>();
}

}  // namespace

InverseDct inverse_dct_of_size(int width, int height) {
  switch (std::min(width, height)) {
    case 1:
      return pick_shape<1>(width, height);
    case 2:
      return pick_shape<2>(width, height);
    case 4:
      return pick_shape<4>(width, height);
    default:
      return full_inverse_dct();
  }
}

}  // namespace feedline::jpeg
