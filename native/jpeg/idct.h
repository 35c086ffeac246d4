// The inverse DCT, with the arithmetic of libjpeg's default ("islow") method.
//
// Dequantised values wrap at 16 bits and each pass saturates. That matters only for coefficients
// that no encoder writes; the paths agree on those too.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/cpu.h"

namespace feedline::jpeg {

// Blocks that lie side by side in the picture. They come in pairs, because an MCU holds one or two.
struct BlockRow {
  const int16_t* first;
  ptrdiff_t to_partner, to_next_pair;
  int count;

  const int16_t* at(size_t i) const {
    return first + static_cast<ptrdiff_t>(i / 2) * to_next_pair + (i % 2 ? to_partner : 0);
  }
};

// The factorisation of Loeffler, Ligtenberg and Moschytz, multiplied out so that every output is a
// sum of products of 16-bit values. The constants have 13 fractional bits.
namespace idct {

inline constexpr int kFractionBits = 13;
inline constexpr int kColumnShift = kFractionBits - 2, kRowShift = kFractionBits + 2 + 3;

struct Pair {
  int16_t a, b;
};
// The even part: factors of inputs (0, 4), then of inputs (2, 6).
inline constexpr Pair kEvenSum{8192, 8192}, kEvenDifference{8192, -8192};
inline constexpr Pair kEvenOuter{10703, 4433}, kEvenInner{4433, -10704};
// The odd part of outputs 0 to 3: factors of inputs (1, 3) and (5, 7).
inline constexpr Pair kOdd13[4] = {{11363, 9633}, {9633, -2259}, {6437, -11362}, {2260, -6436}};
inline constexpr Pair kOdd57[4] = {{6437, 2260}, {-11362, -6436}, {2261, 9633}, {9633, -11363}};

}  // namespace idct

// Dequantises and writes 8 rows of 8 * count samples.
using InverseDct = void (*)(BlockRow blocks, const int16_t* quantization, uint8_t* out,
                            ptrdiff_t stride);
InverseDct full_inverse_dct();

}  // namespace feedline::jpeg
