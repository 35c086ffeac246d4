// Chroma upsampling and colour conversion, with the arithmetic of libjpeg's defaults.
//
// All work on one row, and may write up to the next multiple of 32 samples and read up to that
// of 64.
#pragma once

#include <cstdint>

#include "runtime/cpu.h"

namespace feedline::jpeg {

// JFIF's conversion, with 16 fractional bits.
inline constexpr int kRedOfCr = 91881, kGreenOfCb = -22554, kGreenOfCr = -46802, kBlueOfCb = 116130;

// Upsampling weighs the nearer sample 3 to 1 in each direction. Its rounding alternates.
struct Rounding {
  int even, odd;
};
inline constexpr Rounding kRoundingAcross{4, 8}, kRoundingAcrossAndDown{8, 7};

struct RgbRow {
  uint8_t *red, *green, *blue;
};

// Doubles the width, and reads one sample beyond each end of its input. Without vertical
// subsampling, `far` is `near`.
void upsample_across(const uint8_t* near, const uint8_t* far, Rounding rounding, uint8_t* out,
                     int width);

void to_rgb(const uint8_t* luma, const uint8_t* cb, const uint8_t* cr, RgbRow out, int width);

void upsample_down(const uint8_t* near, const uint8_t* far, bool odd_row, uint8_t* out, int width);

// Pillow's convert("L"), which is not quite the file's own luma.
void to_gray(RgbRow in, uint8_t* out, int width);

}  // namespace feedline::jpeg
