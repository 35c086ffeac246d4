// The steps that paint over a rectangle: among the pixels, or among the stored values.
#pragma once

#include <array>

#include "pixels/image.h"
#include "pixels/store.h"

namespace feedline::pixels {

struct Fill {
  Rect area;
  std::array<uint8_t, kMaxChannels> color;
  bool noisy;  // uniform random pixels in place of the colour
  uint32_t seed;
};

Image fill(const Fill& step, const Image& in, Scratch& memory);

// Normal noise, in pixels that are neither rounded nor clipped.
struct Erase {
  Rect area;
  std::array<float, kMaxChannels> mean, deviation;
  uint32_t seed;
};

// Paints over what `store` has made of `image` in `out`. The format must be one of floats.
void erase(const Erase& step, const Store& store, const Image& image, Format format, void* out);

}  // namespace feedline::pixels
