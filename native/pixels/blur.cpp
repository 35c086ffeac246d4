#include "pixels/blur.h"

#include <cmath>
#include <numeric>

#include "pixels/vectorized.h"

namespace feedline::pixels {
namespace {

// Writes the weights from the centre outwards, and returns those that can show in the result.
std::span<const float> write_weights(int radius, float sigma, float* weights) {
  constexpr float kNegligible = 1e-6f;
  int count = 0;
  for (; count <= radius; ++count) {
    const double distance = sigma > 0 ? count / static_cast<double>(sigma) : 0;
    weights[count] = static_cast<float>(std::exp(-distance * distance / 2));
    if (weights[count] < kNegligible) break;
  }
  const double sum = 2 * std::accumulate(weights, weights + count, 0.0) - weights[0];
  for (int k = 0; k < count; ++k) weights[k] = static_cast<float>(weights[k] / sum);
  return {weights, static_cast<size_t>(count)};
}

template <class T>
FEEDLINE_INLINE void add_pair(const T* before, const T* after, float weight, int count,
                              float* __restrict sums) {
  for (int x = 0; x < count; ++x) sums[x] += (before[x] + after[x]) * weight;
}

struct Passes {
  std::span<const float> across, down;
  Border border;
  float *line, *sums;  // `line` has room for the radius on both sides
};

FEEDLINE_INLINE void blur_row(const Passes& passes, const Image& in, int channel, int y,
                              uint8_t* __restrict out) {
  const auto [across, down, border, line, sums] = passes;
  const int count = whole_vectors(in.width);
  std::fill_n(line, count, 0.0f);
  for (int k = 0; k < std::ssize(down); ++k) {
    add_pair(in.row(channel, stand_in(y - k, in.height, border)),
             in.row(channel, stand_in(y + k, in.height, border)), k ? down[k] : down[0] / 2, count,
             line);
  }
  for (int k = 1; k < std::ssize(across); ++k) {
    line[-k] = line[stand_in(-k, in.width, border)];
    line[in.width - 1 + k] = line[stand_in(in.width - 1 + k, in.width, border)];
  }
  std::fill_n(sums, count, 0.5f);
  for (int k = 0; k < std::ssize(across); ++k) {
    add_pair(line - k, line + k, k ? across[k] : across[0] / 2, count, sums);
  }
  for (int x = 0; x < count; ++x) out[x] = to_pixel(sums[x]);
}

}  // namespace

Image blur(const Blur& step, const Image& in, Scratch& memory, Scratch& work) {
  const size_t count = whole_vectors(in.width);
  const size_t margin = whole_vectors(larger(step.radius_x, step.radius_y) + 1);
  const size_t floats = 2 * count + 4 * margin;
  float* sums = reinterpret_cast<float*>(work.reserve(floats * sizeof(float)));
  std::fill_n(sums, floats, 0.0f);
  float *line = sums + count + margin, *weights = line + count + margin;
  const Passes passes{write_weights(step.radius_x, step.sigma, weights),
                      write_weights(step.radius_y, step.sigma, weights + margin), step.border, line,
                      sums};

  const Image out = Image::allocate(memory, in.width, in.height, in.channels);
  for (int channel = 0; channel < in.channels; ++channel) {
    for (int y = 0; y < in.height; ++y) {
      vectorized<blur_row>(passes, in, channel, y, out.row(channel, y));
    }
  }
  return out;
}

}  // namespace feedline::pixels
