#include "pixels/warp_upright.h"

#include "pixels/warp_places.h"
#include "simd/simd.h"

namespace feedline::pixels {
namespace {

using namespace warping;

// Where up to kRun output pixels read, along one axis.
template <int kTaps>
struct Axis {
  alignas(32) int first_tap[kRun], inside[kRun];
  Weights<kTaps> weights;

  FEEDLINE_INLINE void place(const Warp& step, const double* positions, int size, int count) {
    alignas(32) float fractions[kRun];
    std::fill_n(first_tap, count, 0);
    std::fill_n(inside, count, 1);
    split_run<kTaps>(positions, size, 1, count, first_tap, inside, fractions);
    if constexpr (kTaps > 1) {
      if (step.soft_edge) std::fill_n(inside, count, 1);
      weigh_run(step, fractions, count, weights);
    }
  }
};

// For the vector paths: where to load runs of bytes, and each output's two taps within its run.
struct Spans {
  uint32_t indices[kRun];
  size_t starts[kRun / 4];
};

namespace portable {
bool find_spans(const Axis<2>&, int, Spans&) { return false; }

void blend_across(const uint8_t* row, const Axis<2>& across, const Spans&, int count,
                  float* __restrict line) {
  for (int i = 0; i < count; ++i) {
    const uint8_t* taps = row + across.first_tap[i];
    line[i] = taps[0] * across.weights.of[0][i] + taps[1] * across.weights.of[1][i];
  }
}
}  // namespace portable

#define FEEDLINE_KERNELS "pixels/warp_upright_simd.h"
#include "simd/each_path.h"

// Rows of the input, blended across. An output row needs two neighbours, which differ in parity.
class Lines {
 public:
  Lines(const Axis<2>& across, int count)
      : across_(across),
        count_(count),
        blend_(FEEDLINE_SIMD(find_spans)(across, count, spans_) ? FEEDLINE_SIMD(blend_across)
                                                                : portable::blend_across) {}

  const float* at(const Image& framed, int channel, int y) {
    if (held_[y & 1] != y) blend_(framed.row(channel, y), across_, spans_, count_, values_[y & 1]);
    held_[y & 1] = y;
    return values_[y & 1];
  }

 private:
  const Axis<2>& across_;
  int count_;
  Spans spans_;
  decltype(&portable::blend_across) blend_;
  alignas(64) float values_[2][kRun];
  int held_[2] = {-1, -1};
};

// One channel of a tile, whose top left pixel is `to`.
FEEDLINE_INLINE void sample_tile(const Warp& step, const Image& framed, int channel,
                                 const Axis<2>& across, const Axis<2>& down, int count, int rows,
                                 uint8_t* to, ptrdiff_t stride) {
  const float rounding = rounding_of(step);
  const int fill = step.fill[channel];
  const bool shows = std::find(across.inside, across.inside + count, 1) < across.inside + count;
  Lines lines(across, count);
  for (int y = 0; y < rows; ++y) {
    uint8_t* __restrict out = to + y * stride;
    if (!shows || !down.inside[y]) {
      std::fill_n(out, count, fill);
      continue;
    }
    const float* above = lines.at(framed, channel, down.first_tap[y]);
    const float* below = lines.at(framed, channel, down.first_tap[y] + 1);
    const float upper = down.weights.of[0][y], lower = down.weights.of[1][y];
    for (int i = 0; i < count; ++i) {
      const int kept = -across.inside[i];
      const int pixel = to_pixel(rounding + above[i] * upper + below[i] * lower);
      out[i] = static_cast<uint8_t>((pixel & kept) | (fill & ~kept));
    }
  }
}

FEEDLINE_INLINE void sample_tile(const Warp&, const Image& framed, int channel,
                                 const Axis<1>& across, const Axis<1>& down, int count, int rows,
                                 uint8_t* to, ptrdiff_t stride) {
  for (int y = 0; y < rows; ++y) {
    const uint8_t* __restrict from = framed.row(channel, down.first_tap[y]);
    uint8_t* __restrict out = to + y * stride;
    for (int i = 0; i < count; ++i) out[i] = from[across.first_tap[i]];
  }
}

template <int kTaps>
FEEDLINE_INLINE void upright_loop(const Warp& step, const Image& framed, const Image& out) {
  alignas(32) double xs[kRun], ys[kRun];
  Axis<kTaps> across, down;
  for (int top = 0; top < out.height; top += kRun) {
    const int rows = smaller(kRun, out.height - top);
    for (int y = 0; y < rows; ++y) map_run(step, 0, top + y, 1, xs, &ys[y]);
    down.place(step, ys, framed.height - 2 * kMargin, rows);
    for (int left = 0; left < out.width; left += kRun) {
      const int count = whole_vectors(smaller(kRun, out.width - left));
      map_run(step, left, top, count, xs, ys);
      across.place(step, xs, framed.width - 2 * kMargin, count);
      for (int channel = 0; channel < out.channels; ++channel) {
        sample_tile(step, framed, channel, across, down, count, rows, out.row(channel, top) + left,
                    out.row_stride);
      }
    }
  }
}

}  // namespace

bool is_upright(const Warp& step) {
  const auto& m = step.matrix;
  const bool has_kernel = step.kernel == WarpKernel::kNearest || step.kernel == WarpKernel::kLinear;
  return has_kernel && m[1] == 0 && m[3] == 0 && m[6] == 0 && m[7] == 0;
}

void warp_upright(const Warp& step, const Image& framed, const Image& out) {
  if (step.kernel == WarpKernel::kNearest) return vectorized<upright_loop<1>>(step, framed, out);
  vectorized<upright_loop<2>>(step, framed, out);
}

}  // namespace feedline::pixels
