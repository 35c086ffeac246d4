// The warp op, for planes. It reads the places that the 8-bit op reads, and does not round.
#pragma once

#include <limits>
#include <stdexcept>

#include "pixels/warp_places.h"
#include "planes/pad.h"
#include "runtime/require.h"

namespace feedline::planes {

template <int kTaps>
FEEDLINE_INLINE void interpolate_run(const float* plane, ptrdiff_t stride,
                                     const pixels::warping::Places& places,
                                     const pixels::warping::Weights<kTaps>& across,
                                     const pixels::warping::Weights<kTaps>& down, float fill,
                                     int count, float* __restrict out) {
  // The taps are fetched one by one, and weighed in vectors.
  alignas(32) float taps[kTaps][kTaps][pixels::warping::kRun];
  for (int i = 0; i < count; ++i) {
    const float* first = plane + places.first_tap[i];
    for (int row = 0; row < kTaps; ++row) {
      for (int k = 0; k < kTaps; ++k) taps[row][k][i] = first[row * stride + k];
    }
  }
  // A tap of no weight counts for nothing, even if it is NaN.
  const auto weighed = [](float value, float weight) {
    const int32_t kept = -static_cast<int32_t>((std::bit_cast<int32_t>(weight) << 1) != 0);
    return std::bit_cast<float>(std::bit_cast<int32_t>(value * weight) & kept);
  };
  for (int i = 0; i < count; ++i) {
    float sum = 0;
#pragma GCC unroll 8
    for (int row = 0; row < kTaps; ++row) {
      float line = 0;
#pragma GCC unroll 8
      for (int k = 0; k < kTaps; ++k) line += weighed(taps[row][k][i], across.of[k][i]);
      sum += weighed(line, down.of[row][i]);
    }
    const int32_t kept = -places.inside[i];
    out[i] = std::bit_cast<float>((std::bit_cast<int32_t>(sum) & kept) |
                                  (std::bit_cast<int32_t>(fill) & ~kept));
  }
}

template <int kTaps, class T>
FEEDLINE_INLINE void warp_loop(const pixels::Warp& step, const Fill<T>& fill,
                               const Planes<T>& framed, const Planes<T>& out) {
  using namespace pixels::warping;
  const int width = framed.width - 2 * kMargin, height = framed.height - 2 * kMargin;
  Places places;
  for (int y = 0; y < out.height; ++y) {
    for (int left = 0; left < out.width; left += kRun) {
      const int count = pixels::whole_vectors(pixels::smaller(kRun, out.width - left));
      place_run<kTaps>(step, left, y, count, width, height, static_cast<int>(framed.row_stride),
                       places);
      if constexpr (kTaps == 1) {
        for (int channel = 0; channel < out.channels; ++channel) {
          const T* __restrict from = framed.row(channel, 0);
          T* __restrict to = out.row(channel, y) + left;
          for (int i = 0; i < count; ++i) to[i] = from[places.first_tap[i]];
        }
      } else {
        if (step.soft_edge) std::fill_n(places.inside, count, 1);
        pixels::warping::Weights<kTaps> across, down;
        weigh_run(step, places.across, count, across);
        weigh_run(step, places.down, count, down);
        for (int channel = 0; channel < out.channels; ++channel) {
          interpolate_run(framed.row(channel, 0), framed.row_stride, places, across, down,
                          fill.of(channel), count, out.row(channel, y) + left);
        }
      }
    }
  }
}

template <class T>
Planes<T> warp(const pixels::Warp& step, const Fill<T>& fill, const Planes<T>& in, Scratch& memory,
               Scratch& work) {
  using pixels::WarpKernel;
  constexpr int kMargin = pixels::warping::kMargin;
  const bool reads_fill = step.soft_edge || step.kernel == WarpKernel::kNearest;
  const auto border = reads_fill ? pixels::Border::kConstant : pixels::Border::kEdge;
  const Planes<T> framed = pad({kMargin, kMargin, kMargin, kMargin, border, {}}, fill, in,
                               {0, 0, in.width + 2 * kMargin, in.height + 2 * kMargin}, work);
  if (framed.plane_stride > std::numeric_limits<int>::max()) {
    throw std::length_error("an image of over 2 gigapixels cannot be warped; resize it first");
  }
  const auto out = Planes<T>::allocate(memory, step.width, step.height, in.channels);
  if (step.kernel == WarpKernel::kNearest) {
    pixels::vectorized<warp_loop<1, T>>(step, fill, framed, out);
  } else if constexpr (!std::is_same_v<T, float>) {
    require(false, "classes cannot be interpolated");
  } else if (step.kernel == WarpKernel::kLinear) {
    pixels::vectorized<warp_loop<2, T>>(step, fill, framed, out);
  } else {
    require(step.kernel != WarpKernel::kLanczos4, "Lanczos warps are for 8-bit pixels");
    pixels::vectorized<warp_loop<4, T>>(step, fill, framed, out);
  }
  return out;
}

}  // namespace feedline::planes
