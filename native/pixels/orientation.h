// EXIF orientation: how a stored picture is turned to stand upright.
#pragma once

#include "pixels/image.h"

namespace feedline::pixels {

// The stored picture is flipped first and transposed second.
struct Orientation {
  bool flip_x = false, flip_y = false, transposed = false;

  // Values other than 2 to 8 mean upright.
  static Orientation from_exif(int tag);

  // Where `upright` lies in a stored picture of the given size.
  Rect to_stored(Rect upright, int stored_width, int stored_height) const;

  // The result is a view of `stored`, or lies in `memory`.
  Image apply(Image stored, Scratch& memory) const;
};

}  // namespace feedline::pixels
