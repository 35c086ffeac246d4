// Reads part of an array, of any type and in any layout, into planes.
#pragma once

#include "pixels/vectorized.h"
#include "planes/planes.h"
#include "runtime/require.h"

namespace feedline::planes {

// An array as NumPy holds it. Strides count values.
struct Stored {
  const void* data;
  bool is_float, is_signed;
  int bytes;
  int height, width, channels;
  ptrdiff_t row_stride, pixel_stride, channel_stride;
};

template <class From, class T>
FEEDLINE_INLINE void load_loop(const Stored& in, const Rect& part, float gain,
                               const Planes<T>& out) {
  const auto converted = [gain](From value) {
    if constexpr (std::is_floating_point_v<T>) return static_cast<T>(value) * gain;
    return static_cast<T>(value);
  };
  const ptrdiff_t stride = in.pixel_stride;
  const int width = part.width;
  for (int y = 0; y < part.height; ++y) {
    for (int channel = 0; channel < in.channels; ++channel) {
      const From* __restrict from = static_cast<const From*>(in.data) +
                                    (part.y + y) * in.row_stride + part.x * stride +
                                    channel * in.channel_stride;
      T* __restrict to = out.row(channel, y);
      if (stride == 1) {
        for (int x = 0; x < width; ++x) to[x] = converted(from[x]);
      } else {
        for (int x = 0; x < width; ++x) to[x] = converted(from[x * stride]);
      }
    }
  }
}

// Floats are multiplied by `gain`.
template <class T>
Planes<T> load(const Stored& in, const Rect& part, float gain, Scratch& memory) {
  const auto out = Planes<T>::allocate(memory, part.width, part.height, in.channels);
  const auto load_as = [&]<class From>(From) {
    if (sizeof(From) != in.bytes || std::is_floating_point_v<From> != in.is_float ||
        std::is_signed_v<From> != in.is_signed) {
      return false;
    }
    pixels::vectorized<load_loop<From, T>>(in, part, gain, out);
    return true;
  };
  bool loaded = load_as(uint8_t{});
  if constexpr (sizeof(T) > 1) {
    loaded = loaded || load_as(int8_t{}) || load_as(uint16_t{}) || load_as(int16_t{}) ||
             load_as(uint32_t{}) || load_as(int32_t{}) || load_as(uint64_t{}) || load_as(int64_t{});
  }
  if constexpr (std::is_floating_point_v<T>) loaded = loaded || load_as(0.0f) || load_as(0.0);
  require(loaded, "an array has a type that cannot be loaded");
  return out;
}

}  // namespace feedline::planes
