#include "pixels/convolve.h"

#include "simd/simd.h"

namespace feedline::pixels {
namespace {
namespace portable {

uint8_t to_pixel(int32_t sum) {
  return static_cast<uint8_t>(std::clamp((sum + (1 << (Taps::kBits - 1))) >> Taps::kBits, 0, 255));
}

void convolve_across(const Image& in, const Taps& taps, const Image& out, Scratch&) {
  constexpr int kRows = 4;  // rows that share one load of the weights
  for (int channel = 0; channel < out.channels; ++channel) {
    for (int y = 0; y < out.height; y += kRows) {
      const RowGroup<kRows> rows(in, out, channel, y);
      for (int x = 0; x < out.width; ++x) {
        int32_t sums[kRows] = {};
        for (int k = 0; k < taps.used[x]; ++k) {
          const int32_t weight = taps.weight(static_cast<size_t>(x) * taps.width + k);
          for (int r = 0; r < kRows; ++r) sums[r] += weight * rows.in[r][taps.first[x] + k];
        }
        for (int r = 0; r < kRows; ++r) rows.out[r][x] = to_pixel(sums[r]);
      }
    }
  }
}

// Works on strips of fixed width, which compilers turn into vector code on any processor.
void convolve_down(const Image in, const Taps& taps, const Image out) {
  constexpr int kStrip = Image::kRowAlignment;
  for (int channel = 0; channel < out.channels; ++channel) {
    for (int y = 0; y < out.height; ++y) {
      for (int x = 0; x < out.width; x += kStrip) {
        int32_t sums[kStrip] = {};
        for (int k = 0; k < taps.used[y]; ++k) {
          const uint8_t* from = in.row(channel, taps.first[y] + k) + x;
          const int32_t weight = taps.weight(static_cast<size_t>(y) * taps.width + k);
          for (int i = 0; i < kStrip; ++i) sums[i] += weight * from[i];
        }
        uint8_t* to = out.row(channel, y) + x;
        for (int i = 0; i < kStrip; ++i) to[i] = to_pixel(sums[i]);
      }
    }
  }
}

}  // namespace portable

#define FEEDLINE_KERNELS "pixels/convolve_simd.h"
#include "simd/each_path.h"

}  // namespace

void convolve_across(const Image& in, const Taps& taps, const Image& out, Scratch& memory) {
  FEEDLINE_SIMD(convolve_across)(in, taps, out, memory);
}

void convolve_down(const Image& in, const Taps& taps, const Image& out) {
  FEEDLINE_SIMD(convolve_down)(in, taps, out);
}

}  // namespace feedline::pixels
