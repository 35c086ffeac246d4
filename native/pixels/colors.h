// What the steps that change colours share. They leave a second or fourth channel, alpha, as it is.
#pragma once

#include "pixels/image.h"

namespace feedline::pixels {

inline int color_channels(const Image& image) { return image.channels < 3 ? 1 : 3; }

inline void copy_plane(const Image& from, int channel, const Image& to, int to_channel) {
  for (int y = 0; y < from.height; ++y) {
    std::memcpy(to.row(to_channel, y), from.row(channel, y), from.width);
  }
}

// An image of the same size whose colour planes are yet to be written.
inline Image recolored(const Image& in, Scratch& memory) {
  const Image out = Image::allocate(memory, in.width, in.height, in.channels);
  if (in.channels > color_channels(in)) copy_plane(in, in.channels - 1, out, in.channels - 1);
  return out;
}

}  // namespace feedline::pixels
