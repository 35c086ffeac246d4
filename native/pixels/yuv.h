// Converts a part of a video frame from 8-bit YUV to RGB.
//
// The arithmetic is that of FFmpeg's swscale on x86, which the usual video readers share: each
// chroma sample serves the pixels that it covers, and each product is truncated.
#pragma once

#include <optional>

#include "pixels/image.h"

namespace feedline::pixels {

// With 13 fractional bits, but for `black`, which has 3.
struct YuvMatrix {
  int16_t black, luma, red_of_v, green_of_u, green_of_v, blue_of_u;

  // `coefficients` is the matrix's number in ITU-T H.273. Nothing for a rare one.
  static std::optional<YuvMatrix> of(int coefficients, bool full_range);
};

// Chroma has half the width, and with a `chroma_shift` of 1 half the height.
struct YuvPlanes {
  const uint8_t* data[3];
  ptrdiff_t strides[3];
  int chroma_shift;
  YuvMatrix matrix;
};

// Reads no sample outside the pairs of pixels that `part` touches.
Image yuv_to_rgb(const YuvPlanes& planes, const Rect& part, Scratch& memory);

}  // namespace feedline::pixels
