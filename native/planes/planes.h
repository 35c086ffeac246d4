// Pictures of any number of bands and any type of value: floats for rasters, integers for masks.
#pragma once

#include <array>

#include "pixels/image.h"

namespace feedline::planes {

using pixels::Rect;

// A view. The rows of a freshly allocated one may be written up to a multiple of kRowAlignment.
template <class T>
struct Planes {
  static constexpr int kRowAlignment = pixels::Image::kRowAlignment;
  // Bytes after the last row, which may be read and written.
  static constexpr int kSlack = 64;

  T* data = nullptr;
  int width = 0, height = 0, channels = 0;
  ptrdiff_t row_stride = 0, plane_stride = 0;

  static Planes allocate(Scratch& memory, int width, int height, int channels) {
    const ptrdiff_t row = round_up<ptrdiff_t>(width, kRowAlignment), plane = row * height;
    // Computed in floats, which cannot wrap around.
    if (static_cast<double>(plane) * channels * sizeof(T) > 0x1p46) throw std::bad_alloc();
    auto* data = reinterpret_cast<T*>(memory.reserve(plane * channels * sizeof(T) + kSlack));
    return {data, width, height, channels, row, plane};
  }

  T* row(int channel, int y) const { return data + channel * plane_stride + y * row_stride; }

  Planes cropped(const Rect& part) const {
    return {row(0, part.y) + part.x, part.width, part.height, channels, row_stride, plane_stride};
  }
};

// What lies outside a picture. Bands beyond the last entry share that one.
template <class T>
struct Fill {
  std::array<T, pixels::kMaxChannels> values;

  T of(int channel) const { return values[std::min(channel, pixels::kMaxChannels - 1)]; }
};

}  // namespace feedline::planes
