#include "planes/resample.h"

#include "pixels/vectorized.h"

namespace feedline::planes {
namespace {

// Rows that go through the horizontal pass together, one in each lane of a vector.
constexpr int kLanes = 8;
using Vector = float __attribute__((vector_size(kLanes * sizeof(float)), aligned(4), may_alias));

FEEDLINE_INLINE void sum_rows(const Planes<float>& in, int channel, const Weights& down, int y,
                              float* __restrict out) {
  const float* weights = &down.values[static_cast<size_t>(y) * down.width];
  const int width = in.width;
  const float* __restrict first = in.row(channel, down.first[y]);
  for (int x = 0; x < width; ++x) out[x] = first[x] * weights[0];
  for (int k = 1; k < down.used[y]; ++k) {
    const float* __restrict from = first + k * in.row_stride;
    const float weight = weights[k];
    for (int x = 0; x < width; ++x) out[x] += from[x] * weight;
  }
}

// Turns 8 vectors, `from_stride` floats apart, about their diagonal.
FEEDLINE_INLINE void transpose(const float* from, ptrdiff_t from_stride, float* to,
                               ptrdiff_t to_stride) {
  Vector a[kLanes], b[kLanes];
  for (int i = 0; i < kLanes; ++i) a[i] = *reinterpret_cast<const Vector*>(from + i * from_stride);
  for (int i = 0; i < kLanes; i += 2) {
    b[i] = __builtin_shufflevector(a[i], a[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    b[i + 1] = __builtin_shufflevector(a[i], a[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (int i = 0; i < kLanes; i += 4) {
    for (int j = 0; j < 2; ++j) {
      a[i + 2 * j] = __builtin_shufflevector(b[i + j], b[i + j + 2], 0, 1, 8, 9, 4, 5, 12, 13);
      a[i + 2 * j + 1] =
          __builtin_shufflevector(b[i + j], b[i + j + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
  }
  for (int i = 0; i < 4; ++i) {
    *reinterpret_cast<Vector*>(to + i * to_stride) =
        __builtin_shufflevector(a[i], a[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    *reinterpret_cast<Vector*>(to + (i + 4) * to_stride) =
        __builtin_shufflevector(a[i], a[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

// Works on bands of kLanes output rows, which stay in the cache between the two passes.
FEEDLINE_INLINE void convolve_loop(const Planes<float>& in, const Weights& across,
                                   const Weights& down, const Planes<float>& out,
                                   float* const& work) {
  const ptrdiff_t in_width = round_up(in.width, kLanes), out_width = round_up(out.width, kLanes);
  float* rows = work;
  float* columns = rows + kLanes * std::max(in_width, out_width);
  float* results = columns + kLanes * in_width;
  for (int channel = 0; channel < in.channels; ++channel) {
    for (int top = 0; top < out.height; top += kLanes) {
      const int count = std::min(kLanes, out.height - top);
      for (int i = 0; i < count; ++i) sum_rows(in, channel, down, top + i, rows + i * in_width);
      for (int x = 0; x < in_width; x += kLanes) {
        transpose(rows + x, in_width, columns + x * kLanes, kLanes);
      }
      for (int x = 0; x < out.width; ++x) {
        const float* weights = &across.values[static_cast<size_t>(x) * across.width];
        const auto* from = reinterpret_cast<const Vector*>(columns) + across.first[x];
        Vector sum = from[0] * weights[0];
        for (int k = 1; k < across.used[x]; ++k) sum += from[k] * weights[k];
        reinterpret_cast<Vector*>(results)[x] = sum;
      }
      float* to = count == kLanes ? out.row(channel, top) : rows;
      const ptrdiff_t stride = count == kLanes ? out.row_stride : out_width;
      for (int x = 0; x < out_width; x += kLanes) {
        transpose(results + x * kLanes, kLanes, to + x, stride);
      }
      for (int i = 0; count < kLanes && i < count; ++i) {
        std::copy_n(rows + i * stride, out.width, out.row(channel, top + i));
      }
    }
  }
}

}  // namespace

void Weights::compute(const pixels::Axis& axis, const pixels::Filter& filter) {
  count = axis.count;
  first.resize(count);
  used.assign(count, 1);
  if (!axis.scaled()) {
    for (int i = 0; i < count; ++i) first[i] = axis.reversed ? count - 1 - i : i;
    values.assign(count, 1);
    width = 1;
    return;
  }
  taps_.compute(axis, filter);
  width = *std::ranges::max_element(taps_.used);
  values.resize(static_cast<size_t>(count) * width);
  for (int i = 0; i < count; ++i) {
    const auto weight = [&](int k) {
      return taps_.weight(static_cast<size_t>(i) * taps_.width + k);
    };
    int begin = 0, end = taps_.used[i];
    while (end - begin > 1 && weight(begin) == 0) ++begin;
    while (end - begin > 1 && weight(end - 1) == 0) --end;
    double total = 0;
    for (int k = begin; k < end; ++k) total += weight(k);
    for (int k = begin; k < end; ++k) {
      values[static_cast<size_t>(i) * width + k - begin] = static_cast<float>(weight(k) / total);
    }
    first[i] = taps_.first[i] + begin;
    used[i] = end - begin;
  }
}

void Resampler::convolve(const Planes<float>& in, const Planes<float>& out) {
  const size_t bytes = size_t{3} * round_up(std::max(in.width, out.width), kLanes) * sizeof(Vector);
  // Unused lanes are computed too, and must not hold denormals, which are slow.
  auto* work = static_cast<float*>(std::memset(work_.reserve(bytes), 0, bytes));
  pixels::vectorized<convolve_loop>(in, across_, down_, out, work);
}

}  // namespace feedline::planes
