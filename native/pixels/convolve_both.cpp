#include "pixels/convolve.h"
#include "simd/simd.h"

namespace feedline::pixels {
namespace {

namespace portable {
void convolve_both(const Image& in, const Taps& across, const Taps& down, const Image& out,
                   Scratch& memory) {
  auto* between = reinterpret_cast<int32_t*>(memory.reserve(in.width * sizeof(int32_t)));
  const int width = in.width;
  for (int channel = 0; channel < out.channels; ++channel) {
    for (int y = 0; y < out.height; ++y) {
      std::fill_n(between, width, 1 << (kFirstShift - 1));
      for (int k = 0; k < down.used[y]; ++k) {
        const uint8_t* from = in.row(channel, down.first[y] + k);
        const int32_t weight = down.high[static_cast<size_t>(y) * down.width + k];
        for (int x = 0; x < width; ++x) between[x] += weight * from[x];
      }
      uint8_t* to = out.row(channel, y);
      for (int x = 0; x < out.width; ++x) {
        const int16_t* weights = &across.high[static_cast<size_t>(x) * across.width];
        int32_t sum = 1 << (kSecondShift - 1);
        for (int k = 0; k < across.used[x]; ++k)
          sum += weights[k] * (between[across.first[x] + k] >> kFirstShift);
        to[x] = static_cast<uint8_t>(std::clamp(sum >> kSecondShift, 0, 255));
      }
    }
  }
}
}  // namespace portable

// The taps across, moved to start on even columns, for a whole number of groups of eight outputs.
struct PairedTaps {
  int pairs;
  const int32_t* first;  // counts pairs of columns
  const int16_t* weights;
};

PairedTaps pair_taps(const Taps& taps, int pairs, int count, int32_t* first) {
  auto* weights = reinterpret_cast<int16_t*>(first + count);
  std::fill_n(first, count, 0);
  std::fill_n(weights, size_t{2} * pairs * count, 0);
  for (size_t x = 0; x < static_cast<size_t>(taps.count); ++x) {
    first[x] = taps.first[x] / 2;
    std::copy_n(&taps.high[x * taps.width], taps.width,
                weights + x * pairs * 2 + taps.first[x] % 2);
  }
  return {pairs, first, weights};
}

#define FEEDLINE_KERNELS "pixels/convolve_both_simd.h"
#include "simd/each_path.h"

}  // namespace

void convolve_both(const Image& in, const Taps& across, const Taps& down, const Image& out,
                   Scratch& memory) {
  FEEDLINE_SIMD(convolve_both)(in, across, down, out, memory);
}

}  // namespace feedline::pixels
