#include "pixels/enhance.h"

#include <numeric>

#include "pixels/color_matrix.h"
#include "pixels/colors.h"
#include "pixels/tables.h"
#include "pixels/vectorized.h"
#include "simd/simd.h"

namespace feedline::pixels {
namespace {

namespace portable {
void blend_row(const uint8_t* in, const uint8_t* dull, float factor, float rounding, int width,
               uint8_t* __restrict out) {
  for (int x = 0; x < whole_vectors(width); ++x) {
    out[x] = to_pixel(dull[x] + factor * (in[x] - dull[x]) + rounding);
  }
}
}  // namespace portable

#define FEEDLINE_KERNELS "pixels/enhance_simd.h"
#include "simd/each_path.h"

FEEDLINE_INLINE void add_up(const Image& plane, int64_t* total) {
  constexpr int kLongestRun = 1 << 23;  // whose sum fits an int
  for (int y = 0; y < plane.height; ++y) {
    for (int left = 0; left < plane.width; left += kLongestRun) {
      const uint8_t* run = plane.row(0, y) + left;
      const int count = smaller(kLongestRun, plane.width - left);
      int sum = 0;
      for (int x = 0; x < count; ++x) sum += run[x];
      *total += sum;
    }
  }
}

int mean_of(const Image& plane) {
  const int64_t count = int64_t{plane.width} * plane.height;
  int64_t total = 0;
  vectorized<add_up>(plane, &total);
  return static_cast<int>((2 * total + count) / (2 * count));
}

// The centre weighs 5, and each neighbour 1. Writes up to 31 bytes past the row.
FEEDLINE_INLINE void smooth_row(const uint8_t* in, ptrdiff_t stride, int width,
                                uint8_t* __restrict out) {
  const uint8_t *above = in - stride, *below = in + stride;
  for (int x = 0; x < whole_vectors(width - 2); ++x) {
    const uint16_t sum = above[x] + above[x + 1] + above[x + 2] + in[x] + 5 * in[x + 1] +
                         in[x + 2] + below[x] + below[x + 1] + below[x + 2] + 6;
    out[x + 1] = static_cast<uint8_t>(sum / 13);
  }
  out[0] = in[0];
  out[width - 1] = in[width - 1];
}

}  // namespace

Image enhance(const Enhance& step, const Image& in, Scratch& memory, Scratch& work) {
  const auto blend_one = FEEDLINE_SIMD(blend_row);
  const float rounding = step.truncates ? 0.0f : 0.5f;
  Image dull;
  if (step.quality == Enhancement::kSaturation) {
    dull = to_gray(in, work);
  } else {
    // One row stands for all.
    const int level = step.quality == Enhancement::kContrast ? mean_of(to_gray(in, work)) : 0;
    dull = Image::allocate(work, std::max(in.width, kTableSize), 1, 1);
    std::memset(dull.data, level, dull.row_stride);
    dull.row_stride = 0;
    if (step.quality != Enhancement::kSharpness && looking_up_is_fast()) {
      uint8_t levels[kTableSize], table[kTableSize];
      std::iota(std::begin(levels), std::end(levels), uint8_t{0});
      blend_one(levels, dull.data, step.factor, rounding, kTableSize, table);
      return look_up(table, in, memory);
    }
  }

  const Image out = recolored(in, memory);
  for (int channel = 0; channel < color_channels(in); ++channel) {
    for (int y = 0; y < in.height; ++y) {
      const uint8_t *row = in.row(channel, y), *dull_row = dull.row(0, y);
      if (step.quality == Enhancement::kSharpness) {
        if (y == 0 || y == in.height - 1) {
          dull_row = row;
        } else {
          vectorized<smooth_row>(row, in.row_stride, in.width, dull.data);
        }
      }
      blend_one(row, dull_row, step.factor, rounding, in.width, out.row(channel, y));
    }
  }
  return out;
}

}  // namespace feedline::pixels
