// Moves pixels without changing them.
#pragma once

#include "pixels/image.h"

namespace feedline::pixels {

// Flips left to right. `out` is freshly allocated, as in all functions here.
void mirror(const Image& in, const Image& out);

void transpose(const Image& in, const Image& out);

// Splits rows of interleaved pixels into planes. Reads nothing past a row's last pixel.
void deinterleave(const uint8_t* in, ptrdiff_t row_stride, const Image& out);

// Joins the planes of row `y`. Writes nothing past its last pixel.
void interleave_row(const Image& in, int y, uint8_t* out);

}  // namespace feedline::pixels
