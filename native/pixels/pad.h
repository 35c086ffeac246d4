// The pad step: a border around the image.
#pragma once

#include <array>

#include "pixels/image.h"

namespace feedline::pixels {

// The numbers are shared with feedline/_plan/steps.py; the meanings are numpy.pad's.
enum class Border { kConstant, kEdge, kReflect, kSymmetric, kCount };

struct Pad {
  int left, top, right, bottom;
  Border border;
  std::array<uint8_t, kMaxChannels> fill;
};

Image pad(const Pad& step, const Image& in, Scratch& memory);

}  // namespace feedline::pixels
