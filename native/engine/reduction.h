// Decoding at a half, a quarter or an eighth of the size, for programs that begin by shrinking.
#pragma once

#include "engine/program.h"
#include "pixels/orientation.h"

namespace feedline::engine {

// The largest of 8, 4, 2 and 1 that leaves the program's first step no enlarging to do.
int allowed_reduction(Program program);

// How a reduced picture lies over the full one, when both are upright.
struct Reduced {
  int factor = 1;
  // How far the first reduced pixel starts before the full picture does. A flip moves the last,
  // partial, pixel to the front.
  int lead_x = 0, lead_y = 0;

  static Reduced of(int factor, int stored_width, int stored_height,
                    pixels::Orientation orientation);

  // The program's opening resample, changed to make the same result from the reduced picture.
  pixels::Resample first_step(Program program) const;
};

}  // namespace feedline::engine
