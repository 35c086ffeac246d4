// Decodes a window of a PNG file to the numbers that it stores.
#pragma once

#include "pixels/image.h"
#include "png/header.h"
#include "png/inflate.h"

namespace feedline::png {

// One for each thread: it keeps its memory from file to file.
class Decoder {
 public:
  // Writes the window's samples, interleaved and without gaps: uint16_t for 16 bits, and else a
  // byte each. As in Pillow, grey of 2 or 4 bits is scaled to 255, and grey of 1 bit is not.
  // False if the file is damaged or irregular, wherever the window lies.
  bool decode(const Header& header, const pixels::Rect& window, uint8_t* out);

 private:
  // Calls `use` with each band of filtered rows, and its first row, until `rows` are done.
  bool inflate_bands(const Header& header, int rows, auto use);

  Inflater inflater_;
  Scratch stream_, filtered_, unfiltered_;
};

// The bytes that `decode` writes for each pixel.
inline size_t decoded_bytes(const Header& header) {
  return header.channels() * divide_up(header.bits, 8);
}

}  // namespace feedline::png
