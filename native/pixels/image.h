// Planar 8-bit images: the form in which every step sees pixels.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/bytes.h"

namespace feedline::pixels {

inline constexpr int kMaxChannels = 4;

struct Rect {
  int x = 0, y = 0, width = 0, height = 0;

  int right() const { return x + width; }
  int bottom() const { return y + height; }
  bool empty() const { return width <= 0 || height <= 0; }
  bool contains(const Rect& other) const {
    return other.x >= x && other.y >= y && other.right() <= right() && other.bottom() <= bottom();
  }
  Rect moved(int dx, int dy) const { return {x + dx, y + dy, width, height}; }
  Rect united(const Rect& other) const {
    if (empty()) return other;
    const int left = std::min(x, other.x), top = std::min(y, other.y);
    return {left, top, std::max(right(), other.right()) - left,
            std::max(bottom(), other.bottom()) - top};
  }
};

// A view. Kernels work in whole vectors: they may read kReadSlack bytes past the end of any row,
// and may write the rows of a freshly allocated image up to the next multiple of kRowAlignment.
struct Image {
  static constexpr int kReadSlack = 128;
  static constexpr int kRowAlignment = 32;

  uint8_t* data = nullptr;
  int width = 0, height = 0, channels = 0;
  ptrdiff_t row_stride = 0, plane_stride = 0;

  static Image allocate(Scratch& memory, int width, int height, int channels) {
    const ptrdiff_t row = round_up<ptrdiff_t>(width, kRowAlignment), plane = row * height;
    return {memory.reserve(plane * channels + kReadSlack), width, height, channels, row, plane};
  }

  uint8_t* row(int channel, int y) const { return data + channel * plane_stride + y * row_stride; }

  Image cropped(const Rect& part) const {
    return {row(0, part.y) + part.x, part.width, part.height, channels, row_stride, plane_stride};
  }

  Image upside_down() const {
    return {row(0, height - 1), width, height, channels, -row_stride, plane_stride};
  }
};

// The part of a larger picture that has been decoded.
struct Window {
  Image image;
  int x = 0, y = 0;

  // `part` is in the picture's coordinates.
  bool covers(const Rect& part) const {
    return Rect{x, y, image.width, image.height}.contains(part);
  }
  Image cropped(const Rect& part) const { return image.cropped(part.moved(-x, -y)); }
};

}  // namespace feedline::pixels
