#include "png/colors.h"

#include "pixels/rearrange.h"
#include "pixels/vectorized.h"

namespace feedline::png {
namespace {

using pixels::Image;

// Grey is rounded, and colour loses its low bytes. In place.
FEEDLINE_INLINE void narrow(uint8_t* samples, size_t count, bool rounds) {
  constexpr size_t kBlock = 256;
  for (size_t done = 0; done < count; done += kBlock) {
    const size_t size = std::min(kBlock, count - done);
    uint16_t wide[kBlock];
    std::memcpy(wide, samples + 2 * done, 2 * size);
    for (size_t i = 0; i < size; ++i)
      samples[done + i] = rounds ? (wide[i] + 128u) / 257 : wide[i] >> 8;
  }
}

Image look_up(const Header& header, const uint8_t* indices, int width, int height,
              Scratch& memory) {
  const Image out = Image::allocate(memory, width, height, header.transparency ? 4 : 3);
  for (int channel = 0; channel < out.channels; ++channel) {
    // An index beyond the palette is opaque black.
    uint8_t table[256];
    std::ranges::fill(table, channel == 3 ? 255 : 0);
    if (channel == 3) std::ranges::copy(*header.transparency, table);
    for (size_t i = 0; channel < 3 && i < header.palette.size() / 3; ++i) {
      table[i] = header.palette[3 * i + channel];
    }
    for (int y = 0; y < height; ++y) {
      const uint8_t* __restrict from = indices + ptrdiff_t{y} * width;
      uint8_t* __restrict to = out.row(channel, y);
      for (int x = 0; x < width; ++x) to[x] = table[from[x]];
    }
  }
  return out;
}

FEEDLINE_INLINE void blend(const uint8_t* __restrict color, const uint8_t* __restrict alpha,
                           uint8_t ground, int width, uint8_t* __restrict out) {
  for (int x = 0; x < width; ++x) {
    const uint32_t sum = (color[x] * alpha[x] + ground * (255 - alpha[x]) + 128) << 7;
    out[x] = (sum + (sum >> 8)) >> 15;
  }
}

// `out` may be `red`.
FEEDLINE_INLINE void to_luma(const uint8_t* red, const uint8_t* __restrict green,
                             const uint8_t* __restrict blue, int width, uint8_t* out) {
  for (int x = 0; x < width; ++x) {
    out[x] = (red[x] * 19595 + green[x] * 38470 + blue[x] * 7471 + 0x8000) >> 16;
  }
}

}  // namespace

bool colors_vary(const Header& header, const uint8_t* samples, size_t pixels) {
  const size_t channels = header.channels();
  const bool is_indexed = header.color == Color::kPalette;
  const auto level = [&](size_t pixel, size_t color) -> int {
    const size_t at = is_indexed ? 3 * samples[pixel] + color : pixel * channels + color;
    if (is_indexed) return at < header.palette.size() ? header.palette[at] : 0;
    return header.bits == 16 ? samples[2 * at + 1] : samples[at] * (header.bits == 1 ? 255 : 1);
  };
  // High bytes can be a level further apart than their numbers.
  const int flat = header.bits == 16 ? 5 : 4;
  const size_t colors = is_indexed || channels > 2 ? 3 : 1;
  for (size_t pixel = 1; pixel < pixels; ++pixel) {
    for (size_t color = 0; color < colors; ++color) {
      if (std::abs(level(pixel, color) - level(0, color)) > flat) return true;
    }
  }
  return false;
}

Image to_planes(const Header& header, uint8_t* samples, int width, int height, Scratch& memory) {
  if (header.color == Color::kPalette) return look_up(header, samples, width, height, memory);
  const int channels = header.channels();
  const size_t count = static_cast<size_t>(width) * height * channels;
  if (header.bits == 16) pixels::vectorized<narrow>(samples, count, channels == 1);
  if (header.bits == 1) std::for_each_n(samples, count, [](uint8_t& level) { level *= 255; });
  const Image out = Image::allocate(memory, width, height, channels);
  pixels::deinterleave(samples, width * channels, out);
  return out;
}

Image to_mode(Image planes, int channels, std::optional<Background> background, Scratch& memory) {
  const int colors = planes.channels < 3 ? 1 : 3, width = planes.width;
  const bool has_alpha = planes.channels > colors, blends = has_alpha && background;
  if (!blends && (channels == colors || channels == planes.channels)) {
    planes.channels = channels;
    return planes;
  }
  Image out = Image::allocate(memory, width, planes.height, std::max(channels, 3));
  for (int y = 0; y < planes.height; ++y) {
    const uint8_t* const alpha = has_alpha ? planes.row(colors, y) : nullptr;
    for (int channel = 0; channel < 3; ++channel) {
      const uint8_t* const color = planes.row(channel % colors, y);
      if (blends) {
        pixels::vectorized<blend>(color, alpha, (*background)[channel], width, out.row(channel, y));
      } else {
        std::copy_n(color, width, out.row(channel, y));
      }
    }
    if (channels == 1) {
      pixels::vectorized<to_luma>(out.row(0, y), out.row(1, y), out.row(2, y), width,
                                  out.row(0, y));
    } else if (channels == 4 && has_alpha) {
      std::copy_n(alpha, width, out.row(3, y));
    } else if (channels == 4) {
      std::fill_n(out.row(3, y), width, 255);
    }
  }
  out.channels = channels;
  return out;
}

}  // namespace feedline::png
