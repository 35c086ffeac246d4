#include "pixels/pad.h"

namespace feedline::pixels {
namespace {

// The pixel that stands in for position `at` of an axis with `size` pixels.
int stand_in(int at, int size, Border border) {
  if (border == Border::kEdge || size == 1) return std::clamp(at, 0, size - 1);
  const int repeats_edge = border == Border::kSymmetric;
  const int period = 2 * (size - 1 + repeats_edge);
  const int phase = (at % period + period) % period;
  return phase < size ? phase : period - phase - repeats_edge;
}

}  // namespace

Image pad(const Pad& step, const Image& in, Scratch& memory) {
  const Image out = Image::allocate(memory, step.left + in.width + step.right,
                                    step.top + in.height + step.bottom, in.channels);
  const bool constant = step.border == Border::kConstant;
  for (int channel = 0; channel < in.channels; ++channel) {
    if (constant) std::memset(out.row(channel, 0), step.fill[channel], out.plane_stride);
    for (int y = 0; y < in.height; ++y) {
      const uint8_t* from = in.row(channel, y);
      uint8_t* to = out.row(channel, step.top + y) + step.left;
      std::memcpy(to, from, in.width);
      if (constant) continue;
      for (int x = -step.left; x < 0; ++x) to[x] = from[stand_in(x, in.width, step.border)];
      for (int x = in.width; x < in.width + step.right; ++x) {
        to[x] = from[stand_in(x, in.width, step.border)];
      }
    }
    for (int y = -step.top; !constant && y < in.height + step.bottom; ++y) {
      if (y >= 0 && y < in.height) continue;
      std::memcpy(out.row(channel, step.top + y),
                  out.row(channel, step.top + stand_in(y, in.height, step.border)), out.width);
    }
  }
  return out;
}

}  // namespace feedline::pixels
