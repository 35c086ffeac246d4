#include "pixels/taps.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pixels/vectorized.h"
#include "runtime/bytes.h"

namespace feedline::pixels {
namespace {

double sinc(double x) {
  x *= std::numbers::pi;
  return x == 0 ? 1 : std::sin(x) / x;
}

double cubic(double x, double a) {
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

// A kernel laid over one axis. Source pixel i has its centre at i + 0.5.
class Sampler {
 public:
  Sampler(const Axis& axis, const Filter& filter)
      : kernel_(filter.kernel),
        source_(axis.source),
        origin_(axis.trim_before),
        scale_(axis.extent() / axis.size),
        stretch_(filter.antialias ? std::max(scale_, 1.0) : 1.0),
        inverse_stretch_(1 / stretch_),
        radius_(radius()) {}

  double center(int output) const { return origin_ + (output + 0.5) * scale_; }

  // May reach outside the source.
  Span reach(int output) const {
    const double middle = center(output);
    return {static_cast<int>(std::floor(middle - radius_ + 0.5)),
            static_cast<int>(std::floor(middle + radius_ + 0.5))};
  }

  // What lies in the source of the reach, and at least one pixel. Truncating is as good as
  // flooring here, and vectorises.
  Span inside(int output) const {
    const double middle = center(output);
    const int begin = clamped(static_cast<int>(middle - radius_ + 0.5), 0, source_ - 1);
    return {begin, clamped(static_cast<int>(middle + radius_ + 0.5), begin + 1, source_)};
  }

  // Without a branch, so that loops vectorise.
  double triangle(double offset) const {
    const double height = 1 - std::abs(offset * inverse_stretch_);
    return (height + std::abs(height)) / 2;
  }

  double weight(double offset) const {
    if (kernel_ == Kernel::kTriangle) return triangle(offset);
    const double signed_x = offset * inverse_stretch_, x = std::abs(signed_x);
    switch (kernel_) {
      case Kernel::kHamming:
        return x < 1 ? sinc(x) * (0.54f + 0.46f * std::cos(x * std::numbers::pi)) : 0;
      case Kernel::kCubic:
        return cubic(x, -0.5);
      case Kernel::kSharpCubic:
        return cubic(x, -0.75);
      case Kernel::kLanczos3:
        return x < 3 ? sinc(x) * sinc(x / 3) : 0;
      case Kernel::kOverlap:
        return std::max(std::min(offset + 0.5, scale_ / 2) - std::max(offset - 0.5, -scale_ / 2),
                        0.0);
      default:
        return signed_x > -0.5 && signed_x <= 0.5;
    }
  }

 private:
  double radius() const {
    switch (kernel_) {
      case Kernel::kNearest:
        return 1;  // with a margin, since its positions are summed and not multiplied
      case Kernel::kBox:
        return stretch_ / 2;
      case Kernel::kCubic:
      case Kernel::kSharpCubic:
        return stretch_ * 2;
      case Kernel::kLanczos3:
        return stretch_ * 3;
      case Kernel::kOverlap:
        return scale_ / 2 + 0.5;
      default:
        return stretch_;
    }
  }

  Kernel kernel_;
  int source_;
  double origin_, scale_, stretch_, inverse_stretch_, radius_;
};

// The outputs in the order of their taps.
struct Outputs {
  int start, step, count;

  int operator[](int i) const { return start + step * i; }
};

int32_t to_fixed(double weight) {
  return static_cast<int32_t>(weight * (1 << Taps::kBits) + std::copysign(0.5, weight));
}

FEEDLINE_INLINE void find_spans(const Sampler sampler, const Outputs outputs, int origin,
                                int* __restrict first, int* __restrict used) {
  for (int i = 0; i < outputs.count; ++i) {
    const Span span = sampler.inside(outputs[i]);
    first[i] = span.begin - origin;
    used[i] = span.size();
  }
}

// The usual filter, for many outputs at once: they have too few taps each to fill a vector.
// An output's centre lies in the source, so its weights never add up to zero.
template <int kWidth>
FEEDLINE_INLINE void triangles_loop(const Sampler sampler, const Outputs outputs, int origin,
                                    const int* first, const int* used, int16_t* __restrict high,
                                    int16_t* __restrict low) {
  for (int i = 0; i < outputs.count; ++i) {
    const double center = sampler.center(outputs[i]);
    double exact[kWidth], total = 0;
    for (int k = 0; k < kWidth; ++k) {
      const int is_used = static_cast<unsigned>(k - used[i]) >> 31;
      total += exact[k] = sampler.triangle(first[i] + origin + k - center + 0.5) * is_used;
    }
    for (int k = 0; k < kWidth; ++k) {
      const int32_t fixed = to_fixed(exact[k] / total);
      high[i * kWidth + k] = static_cast<int16_t>(fixed >> Taps::kLowBits);
      low[i * kWidth + k] = static_cast<int16_t>(fixed & ((1 << Taps::kLowBits) - 1));
    }
  }
}

template <int kWidth>
void weigh_triangles(const Sampler& sampler, const Outputs& outputs, int origin, Taps& taps) {
  vectorized<triangles_loop<kWidth>>(sampler, outputs, origin, taps.first.data(), taps.used.data(),
                                     taps.high.data(), taps.low.data());
}

}  // namespace

Span footprint(const Axis& axis, const Filter& filter) {
  if (!axis.scaled()) return {axis.start, axis.start + axis.count};
  if (is_opencv(filter.kernel)) return opencv_footprint(axis, filter.kernel);
  const Sampler sampler(axis, filter);
  return {sampler.inside(axis.start).begin, sampler.inside(axis.start + axis.count - 1).end};
}

void Taps::compute(const Axis& axis, const Filter& filter) {
  const int origin = footprint(axis, filter).begin;
  count = axis.count;
  first.resize(count);
  used.resize(count);
  if (filter.kernel == Kernel::kNearest) return compute_nearest(axis, origin);
  if (is_opencv(filter.kernel)) return compute_opencv(axis, filter.kernel, origin);

  const Sampler sampler(axis, filter);
  const Outputs outputs{axis.start + (axis.reversed ? count - 1 : 0), axis.reversed ? -1 : 1,
                        count};
  vectorized<find_spans>(sampler, outputs, origin, first.data(), used.data());
  clear_weights(*std::max_element(used.begin(), used.end()));
  if (filter.kernel == Kernel::kTriangle && filter.edge == Edge::kRenormalize && width <= 6) {
    const auto weigh = width == 2   ? weigh_triangles<2>
                       : width == 4 ? weigh_triangles<4>
                                    : weigh_triangles<6>;
    return weigh(sampler, outputs, origin, *this);
  }

  exact_.resize(width);
  for (int i = 0; i < count; ++i) {
    const double center = sampler.center(outputs[i]);
    const int begin = first[i] + origin, last = used[i] - 1;
    double total = 0;
    for (int k = 0; k <= last; ++k) total += exact_[k] = sampler.weight(begin + k - center + 0.5);
    if (filter.edge == Edge::kRepeat) {
      const Span reach = sampler.reach(outputs[i]);
      for (int at = reach.begin; at < reach.end; ++at) {
        if (at >= begin && at <= begin + last) continue;
        const double outside = sampler.weight(at - center + 0.5);
        exact_[at < begin ? 0 : last] += outside;
        total += outside;
      }
    }
    for (int k = 0; k <= last; ++k) {
      set_weight(static_cast<size_t>(i) * width + k, total != 0 ? exact_[k] / total : k == 0);
    }
  }
}

void Taps::clear_weights(int longest) {
  width = round_up(longest, 2);
  high.assign(static_cast<size_t>(count) * width + kSlack, 0);
  low.assign(high.size(), 0);
}

void Taps::set_weight(size_t at, double weight) {
  const int32_t fixed = to_fixed(weight);
  high[at] = static_cast<int16_t>(fixed >> kLowBits);
  low[at] = static_cast<int16_t>(fixed & ((1 << kLowBits) - 1));
}

// Pillow finds these positions by repeated addition, whose rounding decides the ties.
void Taps::compute_nearest(const Axis& axis, int origin) {
  clear_weights(1);
  const double step = static_cast<double>(axis.source) / axis.size;
  double position = step / 2;
  for (int skipped = 0; skipped < axis.start; ++skipped) position += step;
  for (int kept = 0; kept < count; ++kept, position += step) {
    const int i = axis.reversed ? count - 1 - kept : kept;
    first[i] = std::min(static_cast<int>(position), axis.source - 1) - origin;
    used[i] = 1;
    set_weight(static_cast<size_t>(i) * width, 1);
  }
}

}  // namespace feedline::pixels
