// The two passes of a resize. Each rounds to 8 bits, as Pillow's do.
#pragma once

#include "pixels/image.h"
#include "pixels/taps.h"

namespace feedline::pixels {

// Rows from `y` on. Past the bottom the last row repeats, so that kernels need no remainder loop.
template <int kRows>
struct RowGroup {
  RowGroup(const Image& from, const Image& to, int channel, int y) {
    for (int r = 0; r < kRows; ++r) {
      in[r] = from.row(channel, std::min(y + r, to.height - 1));
      out[r] = to.row(channel, std::min(y + r, to.height - 1));
    }
  }

  const uint8_t* in[kRows];
  uint8_t* out[kRows];
};

// convolve_both is for weights without a low part. Like OpenCV, it neither rounds to 8 bits nor
// clips between its passes: values there have 16 bits, of which kFractionBits are a fraction.
inline constexpr int kFractionBits = 6;
inline constexpr int kFirstShift = Taps::kBits - Taps::kLowBits - kFractionBits;
inline constexpr int kSecondShift = Taps::kBits - Taps::kLowBits + kFractionBits;

void convolve_across(const Image& in, const Taps& taps, const Image& out, Scratch& memory);
void convolve_down(const Image& in, const Taps& taps, const Image& out);
void convolve_both(const Image& in, const Taps& across, const Taps& down, const Image& out,
                   Scratch& memory);

}  // namespace feedline::pixels
