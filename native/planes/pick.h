// The resample op where each output is one of the inputs.
#pragma once

#include <algorithm>

#include "planes/planes.h"

namespace feedline::planes {

// out(y, x) = in(rows[y], columns[x]). The columns only rise, or only fall.
template <class T>
void pick(const Planes<T>& in, const int* __restrict columns, const int* rows, const Planes<T>& out,
          Scratch&) {
  const int width = out.width;
  for (int channel = 0; channel < in.channels; ++channel) {
    for (int y = 0; y < out.height; ++y) {
      T* __restrict to = out.row(channel, y);
      if (y > 0 && rows[y] == rows[y - 1]) {
        std::copy_n(out.row(channel, y - 1), width, to);
        continue;
      }
      const T* __restrict from = in.row(channel, rows[y]);
      for (int x = 0; x < width; ++x) to[x] = from[columns[x]];
    }
  }
}

// `out` is freshly allocated.
void pick(const Planes<uint8_t>& in, const int* columns, const int* rows,
          const Planes<uint8_t>& out, Scratch& memory);

}  // namespace feedline::planes
