#include "pixels/rearrange.h"

#include "runtime/cpu.h"

namespace feedline::pixels {
namespace {

// Plain loops with a constant channel count. Compilers vectorise them with byte shuffles where the
// target has some, so the two paths share their source.

FEEDLINE_INLINE void mirror_loop(const uint8_t* __restrict in, uint8_t* __restrict out, int width) {
  constexpr int kBlock = 16;
  if (width < kBlock) {
    for (int x = 0; x < width; ++x) out[x] = in[width - 1 - x];
    return;
  }
  for (int next = 0; next < width; next += kBlock) {
    const int x = std::min(next, width - kBlock);
    const uint8_t* from = in + width - kBlock - x;
    for (int i = 0; i < kBlock; ++i) out[x + i] = from[kBlock - 1 - i];
  }
}

template <int kChannels>
FEEDLINE_INLINE void split_loop(const uint8_t* __restrict in, uint8_t* __restrict out,
                                ptrdiff_t plane, ptrdiff_t width) {
  for (ptrdiff_t x = 0; x < width; ++x) {
    for (int c = 0; c < kChannels; ++c) out[c * plane + x] = in[x * kChannels + c];
  }
}

template <int kChannels>
FEEDLINE_INLINE void join_loop(const uint8_t* __restrict in, uint8_t* __restrict out,
                               ptrdiff_t plane, ptrdiff_t width) {
  for (ptrdiff_t x = 0; x < width; ++x) {
    for (int c = 0; c < kChannels; ++c) out[x * kChannels + c] = in[c * plane + x];
  }
}

namespace portable {
void mirror_row(const uint8_t* in, uint8_t* out, int width) { mirror_loop(in, out, width); }
template <int kChannels>
void split(const uint8_t* in, uint8_t* out, ptrdiff_t plane, ptrdiff_t width) {
  split_loop<kChannels>(in, out, plane, width);
}
template <int kChannels>
void join(const uint8_t* in, uint8_t* out, ptrdiff_t plane, ptrdiff_t width) {
  join_loop<kChannels>(in, out, plane, width);
}
}  // namespace portable

#if FEEDLINE_X86
namespace avx2 {
FEEDLINE_AVX2 void mirror_row(const uint8_t* in, uint8_t* out, int width) {
  mirror_loop(in, out, width);
}
template <int kChannels>
FEEDLINE_AVX2 void split(const uint8_t* in, uint8_t* out, ptrdiff_t plane, ptrdiff_t width) {
  split_loop<kChannels>(in, out, plane, width);
}
template <int kChannels>
FEEDLINE_AVX2 void join(const uint8_t* in, uint8_t* out, ptrdiff_t plane, ptrdiff_t width) {
  join_loop<kChannels>(in, out, plane, width);
}
}  // namespace avx2
#endif

}  // namespace

void mirror(const Image& in, const Image& out) {
  const auto mirror_one = FEEDLINE_DISPATCH(mirror_row);
  for (int channel = 0; channel < in.channels; ++channel) {
    for (int y = 0; y < in.height; ++y)
      mirror_one(in.row(channel, y), out.row(channel, y), in.width);
  }
}

void transpose(const Image& in, const Image& out) {
  constexpr int kTile = 32;  // keeps the lines of both images in the first-level cache
  const ptrdiff_t stride = in.row_stride;
  for (int channel = 0; channel < in.channels; ++channel) {
    for (int top = 0; top < in.height; top += kTile) {
      const int rows = std::min(kTile, in.height - top);
      for (int x = 0; x < in.width; ++x) {
        const uint8_t* from = in.row(channel, top) + x;
        uint8_t* to = out.row(channel, x) + top;
        for (int i = 0; i < rows; ++i) to[i] = from[i * stride];
      }
    }
  }
}

void deinterleave(const uint8_t* in, ptrdiff_t row_stride, const Image& out) {
  const auto split_one = out.channels == 1   ? portable::split<1>
                         : out.channels == 2 ? FEEDLINE_DISPATCH(split<2>)
                         : out.channels == 3 ? FEEDLINE_DISPATCH(split<3>)
                                             : FEEDLINE_DISPATCH(split<4>);
  for (int y = 0; y < out.height; ++y) {
    split_one(in + y * row_stride, out.row(0, y), out.plane_stride, out.width);
  }
}

void interleave_row(const Image& in, int y, uint8_t* out) {
  const auto join_one = in.channels == 1   ? portable::join<1>
                        : in.channels == 2 ? FEEDLINE_DISPATCH(join<2>)
                        : in.channels == 3 ? FEEDLINE_DISPATCH(join<3>)
                                           : FEEDLINE_DISPATCH(join<4>);
  join_one(in.row(0, y), out, in.plane_stride, in.width);
}

}  // namespace feedline::pixels
