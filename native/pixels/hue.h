// The hue step: a change made in a cylindrical colour space.
#pragma once

#include "pixels/image.h"

namespace feedline::pixels {

// The numbers are shared with feedline/_plan/ops.py, which says what the amounts mean in each.
enum class HueSpace { kByteHsv, kByteHls, kFloatHsv, kCount };

struct Hue {
  HueSpace space;
  float hue, saturation, lightness;
};

// A grey image is returned as it is.
Image shift_hue(const Hue& step, const Image& in, Scratch& memory);

}  // namespace feedline::pixels
