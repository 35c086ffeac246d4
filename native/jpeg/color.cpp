#include "jpeg/color.h"

#include <algorithm>

namespace feedline::jpeg {
namespace {

constexpr int kHalf = 1 << 15;

uint8_t to_sample(int value) { return static_cast<uint8_t>(std::clamp(value, 0, 255)); }

}  // namespace

void portable::upsample_across(const uint8_t* __restrict near, const uint8_t* __restrict far,
                               Rounding rounding, uint8_t* __restrict out, int width) {
  const auto column = [&](int x) { return 3 * near[x] + far[x]; };
  for (int x = 0; x < (width + 1) / 2; ++x) {
    out[2 * x] = static_cast<uint8_t>((3 * column(x) + column(x - 1) + rounding.even) >> 4);
    out[2 * x + 1] = static_cast<uint8_t>((3 * column(x) + column(x + 1) + rounding.odd) >> 4);
  }
}

void portable::to_rgb(const uint8_t* __restrict luma, const uint8_t* __restrict cb,
                      const uint8_t* __restrict cr, RgbRow out, int width) {
  for (int x = 0; x < width; ++x) {
    const int blueness = cb[x] - 128, redness = cr[x] - 128;
    out.red[x] = to_sample(luma[x] + ((kRedOfCr * redness + kHalf) >> 16));
    out.green[x] =
        to_sample(luma[x] + ((kGreenOfCb * blueness + kGreenOfCr * redness + kHalf) >> 16));
    out.blue[x] = to_sample(luma[x] + ((kBlueOfCb * blueness + kHalf) >> 16));
  }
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
