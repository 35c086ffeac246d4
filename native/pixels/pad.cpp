#include "pixels/pad.h"

namespace feedline::pixels {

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

Image pad_part(const Pad& step, const Image& in, const Rect& part, Scratch& memory) {
  const Rect wanted = part.moved(-step.left, -step.top);
  const int left = std::max(wanted.x, 0), right = std::min(wanted.right(), in.width);
  const int top = std::max(wanted.y, 0), bottom = std::min(wanted.bottom(), in.height);
  const Rect kept{left, top, right - left, bottom - top};
  if (kept.empty()) {
    return pad({part.width, part.height, 0, 0, step.border, step.fill}, in.cropped({}), memory);
  }
  if (kept.contains(wanted)) return in.cropped(kept);
  return pad({left - wanted.x, top - wanted.y, wanted.right() - right, wanted.bottom() - bottom,
              step.border, step.fill},
             in.cropped(kept), memory);
}

}  // namespace feedline::pixels
