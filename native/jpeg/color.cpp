#include "jpeg/color.h"

#include <algorithm>

#include "simd/simd.h"

namespace feedline::jpeg {
namespace {

constexpr int kHalf = 1 << 15;

namespace portable {

uint8_t to_sample(int value) { return static_cast<uint8_t>(std::clamp(value, 0, 255)); }

void upsample_across(const uint8_t* __restrict near, const uint8_t* __restrict far,
                     Rounding rounding, uint8_t* __restrict out, int width) {
  const auto column = [&](int x) { return 3 * near[x] + far[x]; };
  for (int x = 0; x < (width + 1) / 2; ++x) {
    out[2 * x] = static_cast<uint8_t>((3 * column(x) + column(x - 1) + rounding.even) >> 4);
    out[2 * x + 1] = static_cast<uint8_t>((3 * column(x) + column(x + 1) + rounding.odd) >> 4);
  }
}

void to_rgb(const uint8_t* __restrict luma, const uint8_t* __restrict cb,
            const uint8_t* __restrict cr, RgbRow out, int width) {
  for (int x = 0; x < width; ++x) {
    const int blueness = cb[x] - 128, redness = cr[x] - 128;
    out.red[x] = to_sample(luma[x] + ((kRedOfCr * redness + kHalf) >> 16));
    out.green[x] =
        to_sample(luma[x] + ((kGreenOfCb * blueness + kGreenOfCr * redness + kHalf) >> 16));
    out.blue[x] = to_sample(luma[x] + ((kBlueOfCb * blueness + kHalf) >> 16));
  }
}

}  // namespace portable

// Whole multiples are added separately, and what is left fits a rounding 16-bit multiply.
constexpr int kRedFraction = (kRedOfCr - 65536 + 1) / 2,
              kBlueFraction = (kBlueOfCb - 2 * 65536) / 2;

constexpr bool fractions_are_exact() {
  for (int value = -128; value < 128; ++value) {
    if (value + ((value * kRedFraction + 16384) >> 15) != (value * kRedOfCr + 32768) >> 16)
      return false;
    if (2 * value + ((value * kBlueFraction + 16384) >> 15) != (value * kBlueOfCb + 32768) >> 16)
      return false;
  }
  return true;
}
static_assert(fractions_are_exact());

#define FEEDLINE_KERNELS "jpeg/color_simd.h"
#include "simd/each_path.h"

}  // namespace

void upsample_across(const uint8_t* near, const uint8_t* far, Rounding rounding, uint8_t* out,
                     int width) {
  FEEDLINE_SIMD(upsample_across)(near, far, rounding, out, width);
}

void to_rgb(const uint8_t* luma, const uint8_t* cb, const uint8_t* cr, RgbRow out, int width) {
  FEEDLINE_SIMD(to_rgb)(luma, cb, cr, out, width);
}

void upsample_down(const uint8_t* near, const uint8_t* far, bool odd_row, uint8_t* out, int width) {
  for (int x = 0; x < width; ++x)
    out[x] = static_cast<uint8_t>((3 * near[x] + far[x] + 1 + odd_row) >> 2);
}

void to_gray(RgbRow in, uint8_t* out, int width) {
  for (int x = 0; x < width; ++x) {
    out[x] = static_cast<uint8_t>(
        (19595 * in.red[x] + 38470 * in.green[x] + 7471 * in.blue[x] + kHalf) >> 16);
  }
}

}  // namespace feedline::jpeg
