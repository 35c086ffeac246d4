// What a PNG file's chunks say about its picture.
#pragma once

#include <optional>

#include "runtime/bytes.h"

namespace feedline::png {

// The numbers are the format's.
enum class Color { kGrey = 0, kRgb = 2, kPalette = 3, kGreyAlpha = 4, kRgba = 6 };

struct Header {
  Bytes file;
  int width = 0, height = 0;
  int bits = 0;  // of one sample
  Color color = Color::kGrey;
  int orientation = 1;
  Bytes palette{};
  // The alphas of a palette, or the one colour that is transparent.
  std::optional<Bytes> transparency{};
  // The IDAT chunks with their framing, and the size of the zlib stream in them.
  Bytes data_chunks{};
  size_t stream_size = 0;

  int channels() const;
  bool has_alpha_channel() const { return color == Color::kGreyAlpha || color == Color::kRgba; }
  // The bytes that hold a row's first `pixels`.
  size_t bytes_of(int pixels) const { return divide_up<size_t>(pixels * channels() * bits, 8); }

  // Writes `stream_size` bytes.
  void copy_stream(uint8_t* out) const;
};

// Nothing for a file that Pillow must judge: one that is interlaced, animated, damaged or unusual.
std::optional<Header> parse_header(Bytes file);

}  // namespace feedline::png
