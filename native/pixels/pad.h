// The pad step: a border around the image.
#pragma once

#include <array>

#include "pixels/image.h"

namespace feedline::pixels {

// The numbers are shared with feedline/_plan/ops.py; the meanings are numpy.pad's.
enum class Border { kConstant, kEdge, kReflect, kSymmetric, kCount };

struct Pad {
  int left, top, right, bottom;
  Border border;
  std::array<uint8_t, kMaxChannels> fill;
};

Image pad(const Pad& step, const Image& in, Scratch& memory);

// Only `part` of the padded image, which may be a view of `in`. The border must be constant.
Image pad_part(const Pad& step, const Image& in, const Rect& part, Scratch& memory);

// The pixel that stands in for position `at` of an axis with `size` pixels.
inline int stand_in(int at, int size, Border border) {
  if (at >= 0 && at < size) return at;
  if (border <= Border::kEdge || size == 1) return std::clamp(at, 0, size - 1);
  const int repeats_edge = border == Border::kSymmetric;
  const int period = 2 * (size - 1 + repeats_edge);
  const int phase = (at % period + period) % period;
  return phase < size ? phase : period - phase - repeats_edge;
}

}  // namespace feedline::pixels
