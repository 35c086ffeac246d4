#include "pixels/color_matrix.h"

#include "pixels/colors.h"
#include "pixels/vectorized.h"
#include "simd/simd.h"

namespace feedline::pixels {
namespace {

namespace portable {
void weigh_row(const uint8_t* red, const uint8_t* green, const uint8_t* blue,
               ColorMatrix::Row weights, int width, uint8_t* __restrict out) {
  for (int x = 0; x < whole_vectors(width); ++x) {
    out[x] =
        to_pixel(red[x] * weights[0] + green[x] * weights[1] + blue[x] * weights[2] + weights[3]);
  }
}
}  // namespace portable

#define FEEDLINE_KERNELS "pixels/color_matrix_simd.h"
#include "simd/each_path.h"

}  // namespace

Image apply_matrix(const ColorMatrix& step, const Image& in, Scratch& memory) {
  const Image out = Image::allocate(memory, in.width, in.height, step.channels);
  const auto weigh_one = FEEDLINE_SIMD(weigh_row);
  const int next = color_channels(in) / 3, colors = color_channels(out);
  for (int y = 0; y < in.height; ++y) {
    for (int channel = 0; channel < colors; ++channel) {
      if (channel > 0 && step.rows[channel] == step.rows[0]) {
        std::memcpy(out.row(channel, y), out.row(0, y), in.width);
      } else {
        weigh_one(in.row(0, y), in.row(next, y), in.row(2 * next, y), step.rows[channel], in.width,
                  out.row(channel, y));
      }
    }
  }
  if (out.channels > colors) copy_plane(in, in.channels - 1, out, colors);
  return out;
}

Image to_gray(const Image& in, Scratch& memory) {
  // Every partial sum has at most 24 bits, so float32 is exact.
  constexpr ColorMatrix::Row kLuma{19595 / 65536.0f, 38470 / 65536.0f, 7471 / 65536.0f, 0.5f};
  return apply_matrix({1, {kLuma}}, in, memory);
}

}  // namespace feedline::pixels
