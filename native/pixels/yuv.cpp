#include "pixels/yuv.h"

#include <cmath>

#include "simd/simd.h"

namespace feedline::pixels {
namespace {

struct Row {
  const uint8_t *y, *u, *v;
  uint8_t *red, *green, *blue;
};

namespace portable {

// `width` is even.
void convert_row(Row row, YuvMatrix matrix, int width) {
  const auto times = [](int value, int factor) { return value * factor >> 16; };
  const auto clipped = [](int value) { return static_cast<uint8_t>(std::clamp(value, 0, 255)); };
  for (int x = 0; x < width; ++x) {
    const int y = times(row.y[x] * 8 - matrix.black, matrix.luma);
    const int u = (row.u[x / 2] - 128) * 8, v = (row.v[x / 2] - 128) * 8;
    row.red[x] = clipped(y + times(v, matrix.red_of_v));
    row.green[x] = clipped(y + times(u, matrix.green_of_u) + times(v, matrix.green_of_v));
    row.blue[x] = clipped(y + times(u, matrix.blue_of_u));
  }
}

}  // namespace portable

#define FEEDLINE_KERNELS "pixels/yuv_simd.h"
#include "simd/each_path.h"

// From the shares that red and blue have in luma.
YuvMatrix matrix_for(double red, double blue, bool full_range) {
  const auto fixed = [](double value) { return static_cast<int16_t>(std::lround(value * 8192)); };
  const double gain = full_range ? 2 : 2 * 255.0 / 224, green = 1 - red - blue;
  return {.black = static_cast<int16_t>(full_range ? 0 : 16 * 8),
          .luma = fixed(full_range ? 1 : 255.0 / 219),
          .red_of_v = fixed(gain * (1 - red)),
          .green_of_u = fixed(-gain * (1 - blue) * blue / green),
          .green_of_v = fixed(-gain * (1 - red) * red / green),
          .blue_of_u = fixed(gain * (1 - blue))};
}

}  // namespace

std::optional<YuvMatrix> YuvMatrix::of(int coefficients, bool full_range) {
  switch (coefficients) {
    case 1:  // BT.709
      return matrix_for(0.2126, 0.0722, full_range);
    case 2:  // not stated
    case 5:
    case 6:  // BT.601
      return matrix_for(0.299, 0.114, full_range);
    default:
      return std::nullopt;
  }
}

Image yuv_to_rgb(const YuvPlanes& planes, const Rect& part, Scratch& memory) {
  const int left = part.x & ~1, width = round_up(part.right(), 2) - left;
  const Image out = Image::allocate(memory, width, part.height, 3);
  const auto convert = FEEDLINE_SIMD(convert_row);
  for (int y = 0; y < part.height; ++y) {
    const auto row = [&](int plane) {
      const int down = plane ? planes.chroma_shift : 0, across = plane ? 1 : 0;
      return planes.data[plane] + ((part.y + y) >> down) * planes.strides[plane] + (left >> across);
    };
    convert({row(0), row(1), row(2), out.row(0, y), out.row(1, y), out.row(2, y)}, planes.matrix,
            width);
  }
  return out.cropped({part.x - left, 0, part.width, part.height});
}

}  // namespace feedline::pixels
