// The decoded Y, Cb and Cr samples of a rectangle of MCUs, and their way to RGB.
#pragma once

#include "jpeg/header.h"
#include "pixels/image.h"

namespace feedline::jpeg {

class Planes {
 public:
  // Makes room for the MCUs that the pixels of `window` depend on.
  void assign(const Header& header, const pixels::Rect& window);
  const pixels::Rect& mcus() const { return mcus_; }

  // Reconstructs `count` MCUs of one row, from MCU (x, y) on. DC values are absolute.
  void reconstruct(const int16_t* blocks, int x, int y, int count);

  // The window as grey, RGB or RGBA, by the number of channels. It may be a view of the planes.
  pixels::Image to_pixels(int channels, Scratch& memory);

 private:
  void repeat_chroma_edges();
  const uint8_t* chroma_row(int component, int x, int y, int width);

  const Header* header_ = nullptr;
  pixels::Rect window_, mcus_;
  pixels::Image planes_[kMaxComponents], upsampled_;
  Scratch plane_memory_[kMaxComponents], row_memory_;
  alignas(32) int16_t quantization_[kMaxComponents][64];
};

}  // namespace feedline::jpeg
