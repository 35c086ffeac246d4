// The blur step: a Gaussian or a box, in float32 and rounded once.
#pragma once

#include "pixels/image.h"
#include "pixels/pad.h"

namespace feedline::pixels {

struct Blur {
  static constexpr int kLargestRadius = 1 << 15;

  int radius_x, radius_y;
  float sigma;    // 0 for a box
  Border border;  // a constant border acts as kEdge
};

Image blur(const Blur& step, const Image& in, Scratch& memory, Scratch& work);

}  // namespace feedline::pixels
