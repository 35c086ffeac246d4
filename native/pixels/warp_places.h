// Where a warp reads its input, and with which weights, whatever the type of the pixels.
#pragma once

#include <cmath>
#include <numbers>

#include "pixels/vectorized.h"
#include "pixels/warp.h"

namespace feedline::pixels::warping {

inline constexpr int kRun = 128;  // output pixels worked on at once
inline constexpr int kPhases = 32;
inline constexpr int kMargin = 8;  // around the input, so that no tap needs a bounds check

// Where the pixels of one run lie in the input.
struct Places {
  alignas(32) int first_tap[kRun], inside[kRun];
  alignas(32) float across[kRun], down[kRun];
};

template <int kTaps>
struct Weights {
  alignas(32) float of[kTaps][kRun];
};

// What is added to a sum before it is truncated. The small amount keeps a flat area from losing a
// level to the weights' rounding.
FEEDLINE_INLINE float rounding_of(const Warp& step) { return step.truncates ? 1.0f / 4096 : 0.5f; }

// Maps a run's pixel centres. Positions far outside are pulled in, so that they fit an int.
FEEDLINE_INLINE void map_run(const Warp& step, int left, int y, int count, double* __restrict xs,
                             double* __restrict ys) {
  const std::array<double, 8> m = step.matrix;
  const double v = y + 0.5;
  for (int i = 0; i < count; ++i) {
    const double u = left + i + 0.5;
    xs[i] = m[0] * u + m[1] * v + m[2];
    ys[i] = m[3] * u + m[4] * v + m[5];
  }
  const bool perspective = m[6] != 0 || m[7] != 0;
  for (int i = 0; perspective && i < count; ++i) {
    const double divisor = m[6] * (left + i + 0.5) + m[7] * v + 1;
    xs[i] /= divisor;
    ys[i] /= divisor;
  }
  constexpr double kFar = 1 << 29;
  const auto near = [](double at) { return std::abs(at) < kFar; };
  for (double* positions : {xs, ys}) {
    if (!perspective && near(positions[0]) && near(positions[count - 1])) continue;
    for (int i = 0; i < count; ++i) positions[i] = near(positions[i]) ? positions[i] : -kFar;
  }
}

// Splits a position into its first tap and the distance past the tap before it.
template <int kTaps>
FEEDLINE_INLINE void split_run(const double* __restrict positions, int size, int stride, int count,
                               int* __restrict first_tap, int* __restrict inside,
                               float* __restrict fraction) {
  // Truncation rounds down where the result matters, since the margin makes those positive.
  constexpr double kShift = kTaps == 1 ? kMargin : kMargin - 0.5;
  for (int i = 0; i < count; ++i) {
    const int pixel = static_cast<int>(positions[i] + kMargin) - kMargin;
    inside[i] &= (pixel >= 0) & (pixel < size);
    const double shifted = positions[i] + kShift;
    const int whole = static_cast<int>(shifted);
    fraction[i] = static_cast<float>(shifted - whole);
    first_tap[i] += clamped(whole - (kTaps - 1) / 2, 0, size + 2 * kMargin - kTaps) * stride;
  }
}

inline const auto& lanczos_weights() {
  static const auto table = [] {
    std::array<std::array<float, 8>, kPhases + 1> weights;
    const auto sinc = [](double x) {
      return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
    };
    for (int phase = 0; phase <= kPhases; ++phase) {
      double exact[8], sum = 0;
      for (int k = 0; k < 8; ++k) {
        const double distance = k - 3 - static_cast<double>(phase) / kPhases;
        sum += exact[k] = sinc(distance) * sinc(distance / 4);
      }
      for (int k = 0; k < 8; ++k) weights[phase][k] = static_cast<float>(exact[k] / sum);
    }
    return weights;
  }();
  return table;
}

FEEDLINE_INLINE int phase_of(float fraction) {
  return clamped(static_cast<int>(fraction * kPhases + 0.5f), 0, kPhases);
}

template <int kTaps>
FEEDLINE_INLINE void weigh_run(const Warp& step, float* __restrict fractions, int count,
                               Weights<kTaps>& __restrict weights) {
  if (step.coarse) {
    for (int i = 0; i < count; ++i) fractions[i] = phase_of(fractions[i]) * (1.0f / kPhases);
  }
  const float a = step.kernel == WarpKernel::kCubic ? -0.75f : -1.0f;
  for (int i = 0; i < count; ++i) {
    const float t = fractions[i], s = 1 - t;
    if constexpr (kTaps == 2) {
      weights.of[0][i] = s;
      weights.of[1][i] = t;
    } else if constexpr (kTaps == 4) {
      weights.of[0][i] = a * t * s * s;
      weights.of[1][i] = ((a + 2) * t - (a + 3)) * t * t + 1;
      weights.of[2][i] = ((a + 2) * s - (a + 3)) * s * s + 1;
      weights.of[3][i] = a * s * t * t;
    } else {
      for (int k = 0; k < kTaps; ++k) weights.of[k][i] = lanczos_weights()[phase_of(t)][k];
    }
  }
}

// Finds the places of `count` output pixels from (left, y) on, in an input of the given size that
// has kMargin around it and `stride` values in a row.
template <int kTaps>
FEEDLINE_INLINE void place_run(const Warp& step, int left, int y, int count, int width, int height,
                               int stride, Places& places) {
  alignas(32) double xs[kRun], ys[kRun];
  map_run(step, left, y, count, xs, ys);
  std::fill_n(places.first_tap, count, 0);
  std::fill_n(places.inside, count, 1);
  split_run<kTaps>(xs, width, 1, count, places.first_tap, places.inside, places.across);
  split_run<kTaps>(ys, height, stride, count, places.first_tap, places.inside, places.down);
}

}  // namespace feedline::pixels::warping
