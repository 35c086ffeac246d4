// The decoded Y, Cb and Cr samples of a rectangle of MCUs, and their way to RGB.
#pragma once

#include "jpeg/header.h"
#include "jpeg/reduced_idct.h"
#include "pixels/image.h"

namespace feedline::jpeg {

// What to decode of a picture.
struct Request {
  pixels::Rect window;  // within the picture as stored, after the reduction
  int channels;         // 1, 3 or 4: grey, RGB or RGBA
  int reduction = 1;    // 2, 4 or 8 divide the picture's size, rounding up
  bool luma = false;    // grey is the stored Y plane, and is not computed from RGB
};

class Planes {
 public:
  // Makes room for the MCUs that the window depends on.
  void assign(const Header& header, const Request& request);
  const pixels::Rect& mcus() const { return mcus_; }

  // Reconstructs `count` MCUs of one row, from MCU (x, y) on. DC values are absolute.
  void reconstruct(const int16_t* blocks, int x, int y, int count);

  // The window's pixels. They may be a view of the planes.
  pixels::Image to_pixels(Scratch& memory);

 private:
  struct Plane {
    pixels::Image samples;
    int block_width, block_height;
    InverseDct inverse;
    alignas(32) int16_t quantization[64];
    Scratch memory;
  };

  void repeat_chroma_edges();
  const uint8_t* chroma_row(int component, int x, int y, int width);

  const Header* header_ = nullptr;
  Request request_{};
  pixels::Rect mcus_;
  // Whether the chroma planes have half the columns, or half the rows, of the luma plane.
  bool half_width_ = false, half_height_ = false;
  Plane planes_[kMaxComponents];
  pixels::Image upsampled_;
  Scratch row_memory_;
};

}  // namespace feedline::jpeg
