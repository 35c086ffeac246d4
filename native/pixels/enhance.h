// The enhance step: moves the image towards, or away from, a duller version of itself.
#pragma once

#include "pixels/image.h"

namespace feedline::pixels {

// The numbers are shared with feedline/_plan/ops.py. The dull versions are Pillow's: black, the
// mean grey, each pixel's grey, and a 3 x 3 smoothing that keeps the outermost pixels.
enum class Enhancement { kBrightness, kContrast, kSaturation, kSharpness, kCount };

// dull + factor * (pixel - dull) in float32, clipped.
struct Enhance {
  Enhancement quality;
  float factor;
  bool truncates;  // as Pillow does, rather than rounds
};

Image enhance(const Enhance& step, const Image& in, Scratch& memory, Scratch& work);

}  // namespace feedline::pixels
