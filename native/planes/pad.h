// The pad op, for planes.
#pragma once

#include "pixels/pad.h"
#include "planes/planes.h"

namespace feedline::planes {

// Only `part` of the padded picture.
template <class T>
Planes<T> pad(const pixels::Pad& step, const Fill<T>& fill, const Planes<T>& in, const Rect& part,
              Scratch& memory) {
  const auto out = Planes<T>::allocate(memory, part.width, part.height, in.channels);
  const Rect wanted = part.moved(-step.left, -step.top);
  // The columns of `out` that lie on the picture.
  const int begin = std::clamp(-wanted.x, 0, part.width);
  const int end = std::clamp(in.width - wanted.x, begin, part.width);
  const bool constant = step.border == pixels::Border::kConstant;
  for (int channel = 0; channel < in.channels; ++channel) {
    for (int y = 0; y < part.height; ++y) {
      T* to = out.row(channel, y);
      if (constant && (wanted.y + y < 0 || wanted.y + y >= in.height)) {
        std::fill_n(to, part.width, fill.of(channel));
        continue;
      }
      const T* from = in.row(channel, pixels::stand_in(wanted.y + y, in.height, step.border));
      if (begin < end) std::copy_n(from + wanted.x + begin, end - begin, to + begin);
      for (const auto& [first, last] : {std::pair(0, begin), std::pair(end, part.width)}) {
        if (constant) std::fill(to + first, to + last, fill.of(channel));
        for (int x = first; !constant && x < last; ++x) {
          to[x] = from[pixels::stand_in(wanted.x + x, in.width, step.border)];
        }
      }
    }
  }
  return out;
}

}  // namespace feedline::planes
