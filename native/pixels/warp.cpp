#include "pixels/warp.h"

#include <limits>
#include <stdexcept>

#include "pixels/pad.h"
#include "pixels/warp_places.h"
#include "pixels/warp_upright.h"

namespace feedline::pixels {
namespace {

using namespace warping;

template <int kTaps>
FEEDLINE_INLINE void sample_run(const uint8_t* plane, ptrdiff_t stride, const Places& places,
                                const Weights<kTaps>& across, const Weights<kTaps>& down,
                                float rounding, int fill, int count, uint8_t* __restrict out) {
  // Neighbouring taps are fetched four to a word, and taken apart in vectors.
  constexpr int kWords = divide_up(kTaps, 4);
  alignas(32) int32_t words[kTaps][kWords][kRun];
  for (int i = 0; i < count; ++i) {
    const uint8_t* first = plane + places.first_tap[i];
    for (int row = 0; row < kTaps; ++row) {
      for (int w = 0; w < kWords; ++w)
        words[row][w][i] = load<int32_t>(first + row * stride + 4 * w);
    }
  }
  for (int i = 0; i < count; ++i) {
    float sum = rounding;
#pragma GCC unroll 8
    for (int row = 0; row < kTaps; ++row) {
      float line = (words[row][0][i] & 255) * across.of[0][i];
#pragma GCC unroll 8
      for (int k = 1; k < kTaps; ++k) {
        line += (words[row][k / 4][i] >> 8 * (k % 4) & 255) * across.of[k][i];
      }
      sum += line * down.of[row][i];
    }
    const int kept = -places.inside[i];
    out[i] = static_cast<uint8_t>((to_pixel(sum) & kept) | (fill & ~kept));
  }
}

template <int kTaps>
FEEDLINE_INLINE void warp_loop(const Warp& step, const Image& framed, const Image& out) {
  const int width = framed.width - 2 * kMargin, height = framed.height - 2 * kMargin;
  const float rounding = rounding_of(step);
  Places places;
  for (int y = 0; y < out.height; ++y) {
    for (int left = 0; left < out.width; left += kRun) {
      const int count = whole_vectors(smaller(kRun, out.width - left));
      place_run<kTaps>(step, left, y, count, width, height, static_cast<int>(framed.row_stride),
                       places);
      if constexpr (kTaps == 1) {
        for (int channel = 0; channel < out.channels; ++channel) {
          const uint8_t* __restrict from = framed.row(channel, 0);
          uint8_t* __restrict to = out.row(channel, y) + left;
          for (int i = 0; i < count; ++i) to[i] = from[places.first_tap[i]];
        }
      } else {
        if (step.soft_edge) std::fill_n(places.inside, count, 1);
        Weights<kTaps> across, down;
        weigh_run(step, places.across, count, across);
        weigh_run(step, places.down, count, down);
        for (int channel = 0; channel < out.channels; ++channel) {
          sample_run(framed.row(channel, 0), framed.row_stride, places, across, down, rounding,
                     step.fill[channel], count, out.row(channel, y) + left);
        }
      }
    }
  }
}

}  // namespace

Image warp(const Warp& step, const Image& in, Scratch& memory, Scratch& work) {
  const bool reads_fill = step.soft_edge || step.kernel == WarpKernel::kNearest;
  const Border border = reads_fill ? Border::kConstant : Border::kEdge;
  const Image framed = pad({kMargin, kMargin, kMargin, kMargin, border, step.fill}, in, work);
  if (framed.plane_stride > std::numeric_limits<int>::max()) {
    throw std::length_error("an image of over 2 gigapixels cannot be warped; resize it first");
  }
  const Image out = Image::allocate(memory, step.width, step.height, in.channels);
  if (is_upright(step)) {
    warp_upright(step, framed, out);
    return out;
  }
  switch (step.kernel) {
    case WarpKernel::kNearest:
      vectorized<warp_loop<1>>(step, framed, out);
      break;
    case WarpKernel::kLinear:
      vectorized<warp_loop<2>>(step, framed, out);
      break;
    case WarpKernel::kLanczos4:
      vectorized<warp_loop<8>>(step, framed, out);
      break;
    default:
      vectorized<warp_loop<4>>(step, framed, out);
  }
  return out;
}

}  // namespace feedline::pixels
