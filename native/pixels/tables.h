// The steps that send each pixel through a table: a given one, or one made from the histogram.
#pragma once

#include "pixels/image.h"

namespace feedline::pixels {

inline constexpr int kTableSize = 256;

// `tables` holds one table for all colour channels, or one for each.
Image look_up(Bytes tables, const Image& in, Scratch& memory);

// Whether the path looks a pixel up in less time than a little arithmetic in floats takes.
bool looking_up_is_fast();

// The numbers are shared with feedline/_plan/ops.py. Both work by channel, as Pillow's do.
enum class Levels { kStretch, kEqualize, kCount };

Image adjust_levels(Levels step, const Image& in, Scratch& memory);

}  // namespace feedline::pixels
