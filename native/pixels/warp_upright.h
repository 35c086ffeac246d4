// A warp that only scales and shifts, in which all rows read the same columns.
#pragma once

#include "pixels/warp.h"

namespace feedline::pixels {

// Whether `warp_upright` can run the step.
bool is_upright(const Warp& step);

// Gives the bytes of the general warp. `framed` is the input with warping::kMargin around it.
void warp_upright(const Warp& step, const Image& framed, const Image& out);

}  // namespace feedline::pixels
