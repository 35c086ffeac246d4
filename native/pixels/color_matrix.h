// The colour matrix step: each output channel is a weighted sum of red, green and blue.
#pragma once

#include <array>

#include "pixels/image.h"

namespace feedline::pixels {

struct ColorMatrix {
  int channels;  // of the result; with 2 or 4 the last is the input's last
  // Three weights and an offset. The sum is taken in float32 from the left, truncated and clipped.
  using Row = std::array<float, 4>;
  std::array<Row, 3> rows;
};

// A grey input stands for all three colours.
Image apply_matrix(const ColorMatrix& step, const Image& in, Scratch& memory);

// One plane of ITU-R 601 luma, as Pillow rounds it.
Image to_gray(const Image& in, Scratch& memory);

}  // namespace feedline::pixels
