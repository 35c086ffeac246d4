// A byte depends on its left neighbour, so a row cannot be vectorised. Instead each lane takes a
// row, and runs one pixel behind the lane above it. The compiler's own vectors become SSE or NEON.
#include "png/unfilter.h"

#include "pixels/vectorized.h"

namespace feedline::png {
namespace {

using Lanes = uint8_t __attribute__((vector_size(kBandRows)));
using Block = Lanes[kBandRows];

enum Filter { kNone, kSub, kUp, kAverage, kPaeth };

template <int... kPlaces>
FEEDLINE_INLINE Lanes shuffled(Lanes first, Lanes second) {
#ifdef __clang__
  return __builtin_shufflevector(first, second, kPlaces...);
#else
  return __builtin_shuffle(first, second, Lanes{kPlaces...});
#endif
}

FEEDLINE_INLINE void transpose(Block& block) {
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    Block mixed;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      const Lanes a = block[i], b = block[i + 8];
      mixed[2 * i] = shuffled<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a, b);
      mixed[2 * i + 1] =
          shuffled<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a, b);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kBandRows; ++i) block[i] = mixed[i];
  }
}

// Each lane gets the one before it.
FEEDLINE_INLINE Lanes moved_down(Lanes lanes, uint8_t first) {
  return shuffled<16, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14>(lanes, Lanes{}) |
         Lanes{first};
}

FEEDLINE_INLINE Lanes least(Lanes a, Lanes b) { return a < b ? a : b; }
FEEDLINE_INLINE Lanes most(Lanes a, Lanes b) { return a > b ? a : b; }

// Without leaving 8 bits: the corner wins if it lies in the middle third between the other two, and
// else the one that is further from it.
FEEDLINE_INLINE Lanes paeth(Lanes left, Lanes up, Lanes corner) {
  const Lanes low = least(left, up), high = most(left, up);
  const Lanes over_low = most(corner, low) - low, under_high = high - least(corner, high);
  return under_high <= over_low >> 1 ? low : over_low <= under_high >> 1 ? high : corner;
}

template <int kPixel>
FEEDLINE_INLINE void unfilter_loop(Band band) {
  Lanes filters, delays;
  for (int row = 0; row < kBandRows; ++row) {
    filters[row] = band.in[row * band.in_stride];
    delays[row] = row * kPixel;
  }
  // The first three filters are Paeth's with zeros for some neighbours.
  const Lanes is_paeth = filters == uint8_t{kPaeth}, is_average = filters == uint8_t{kAverage};
  const Lanes takes_left = is_paeth | (filters == uint8_t{kSub});
  const Lanes takes_up = is_paeth | (filters == uint8_t{kUp});

  const uint8_t* const above = band.out + (kBandRows - 1) * band.out_stride;
  constexpr size_t kLongestDelay = (kBandRows - 1) * kPixel;
  Lanes lefts[kPixel] = {}, corners[kPixel] = {};
  for (size_t x = 0; x < band.bytes + kLongestDelay; x += kBandRows) {
    Block block;
#pragma GCC unroll 16
    for (int row = 0; row < kBandRows; ++row) {
      block[row] = load<Lanes>(band.in + 1 + x + row * (band.in_stride - kPixel));
    }
    transpose(block);
    // A lane that has not reached its row yet sees zeros.
    for (int i = 0; x < kLongestDelay && i < kBandRows; ++i) {
      block[i] &= delays <= static_cast<uint8_t>(x + i);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kBandRows; ++i) {
      const Lanes left = lefts[0], up = moved_down(left, above[x + i]);
      const Lanes average = (left & up) + ((left ^ up) >> 1);
      block[i] += average & is_average;
      block[i] += paeth(left & takes_left, up & takes_up, corners[0] & is_paeth);
#pragma GCC unroll 8
      for (int k = 1; k < kPixel; ++k) lefts[k - 1] = lefts[k], corners[k - 1] = corners[k];
      lefts[kPixel - 1] = block[i], corners[kPixel - 1] = up;
    }
    transpose(block);
#pragma GCC unroll 16
    for (int row = 0; row < kBandRows; ++row) {
      std::memcpy(band.out + x + row * (band.out_stride - kPixel), &block[row], sizeof(Lanes));
    }
  }
}

}  // namespace

void unfilter(const Band& band, int pixel_bytes) {
  using pixels::vectorized;
  switch (pixel_bytes) {
    case 1:
      return vectorized<unfilter_loop<1>>(band);
    case 2:
      return vectorized<unfilter_loop<2>>(band);
    case 3:
      return vectorized<unfilter_loop<3>>(band);
    case 4:
      return vectorized<unfilter_loop<4>>(band);
    case 6:
      return vectorized<unfilter_loop<6>>(band);
    default:
      return vectorized<unfilter_loop<8>>(band);
  }
}

}  // namespace feedline::png
