// The resample step: crop, resize, crop again and flip, in one.
#pragma once

#include "pixels/image.h"
#include "pixels/taps.h"

namespace feedline::pixels {

struct Resample {
  int left, top;  // of the source window; no tap reaches outside it
  Axis x, y;
  Filter filter;

  // The input pixels that the output depends on.
  Rect footprint() const;
  // The order of the passes shows in the result, by up to 27 levels. This is the rule of Pillow 13.
  bool goes_down_first() const {
    const int rows_lost = y.source - y.size, columns_lost = x.source - x.size;
    return rows_lost > 0 && rows_lost > 2 * columns_lost;
  }
};

class Resampler {
 public:
  // The result lies in `memory`, or is a view of `in` where no pixel has to move.
  Image run(const Resample& step, const Window& in, Scratch& memory);

 private:
  Image across(const Resample& step, const Image& in, Scratch& memory);
  Image down(const Resample& step, const Image& in, Scratch& memory);
  Image both_ways(const Resample& step, const Image& in, Scratch& memory);

  Taps taps_, other_taps_;
  Scratch between_passes_, regrouped_taps_;
};

}  // namespace feedline::pixels
