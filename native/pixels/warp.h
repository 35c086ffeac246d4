// The warp step: each output pixel is sampled where an affine or perspective map sends it.
#pragma once

#include <array>

#include "pixels/image.h"

namespace feedline::pixels {

// The numbers are shared with feedline/_plan/ops.py.
enum class WarpKernel {
  kNearest,
  kLinear,
  kCubic,         // Keys, a = -0.75, as in OpenCV and PyTorch
  kSharperCubic,  // Keys, a = -1, as in Pillow's transforms
  kLanczos4,      // at the nearest 1/32 pixel
  kCount
};

struct Warp {
  int height, width;
  WarpKernel kernel;
  // Taps outside the image read the fill. Otherwise they read the edge, and a pixel whose centre
  // lands outside is the fill.
  bool soft_edge;
  bool coarse;     // rounds positions to 1/32 pixel
  bool truncates;  // rather than rounds the result
  // From output to input, by rows, without the last entry, which is 1. Pixel (0, 0) reaches from
  // (0, 0) to (1, 1).
  std::array<double, 8> matrix;
  std::array<uint8_t, kMaxChannels> fill;
};

Image warp(const Warp& step, const Image& in, Scratch& memory, Scratch& work);

}  // namespace feedline::pixels
