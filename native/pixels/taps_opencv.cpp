// The weights of OpenCV's resize.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "pixels/taps.h"

namespace feedline::pixels {
namespace {

double keys_cubic(double x) {
  constexpr double a = -0.75;
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * a;
}

// Up to a constant factor.
double lanczos4(double x) {
  x *= std::numbers::pi;
  return x < 1e-6 ? 0.25 : std::sin(x) * std::sin(x / 4) / (x * x);
}

int floor_of(double value) { return static_cast<int>(std::floor(value)); }

// A kernel laid over one axis. Source pixel i has its centre at i.
class Rule {
 public:
  Rule(const Axis& axis, Kernel kernel)
      : kernel_(kernel),
        source_(axis.source),
        growth_(static_cast<double>(axis.size) / axis.source),
        step_(1 / growth_) {}  // not source / size, whose rounding decides ties the other way

  // May reach outside the source.
  Span reach(int output) const {
    const int start = floor_of(output * step_), left = floor_of(center(output));
    switch (kernel_) {
      case Kernel::kOpenCvLinear:
        return {left, left + 2};
      case Kernel::kOpenCvCubic:
        return {left - 1, left + 3};
      case Kernel::kOpenCvLanczos:
        return {left - 3, left + 5};
      case Kernel::kOpenCvArea:
        return {start, -floor_of(-(output + 1) * step_)};
      case Kernel::kOpenCvGrowingArea:
        return {start, start + 2};
      default:
        return {start, start + 1};
    }
  }

  int inside(int at) const { return std::clamp(at, 0, source_ - 1); }

  // Of source pixel `at`, which is within the output's reach.
  double weight(int output, int at) const {
    const double distance = std::abs(at - center(output));
    switch (kernel_) {
      case Kernel::kOpenCvLinear:
        return 1 - distance;
      case Kernel::kOpenCvCubic:
        return keys_cubic(distance);
      case Kernel::kOpenCvLanczos:
        return lanczos4(distance);
      case Kernel::kOpenCvArea:
        return std::min(at + 1.0, (output + 1) * step_) - std::max(at + 0.0, output * step_);
      case Kernel::kOpenCvGrowingArea: {
        const int start = floor_of(output * step_);
        // In float, which decides whether a share next to 1 wraps round to 0.
        const float beyond = static_cast<float>(std::max(output + 1 - (start + 1) * growth_, 0.0));
        const double second = beyond - std::floor(beyond);
        return at == start ? 1 - second : second;
      }
      default:
        return 1;
    }
  }

 private:
  double center(int output) const { return (output + 0.5) * step_ - 0.5; }

  Kernel kernel_;
  int source_;
  double growth_, step_;
};

}  // namespace

Span opencv_footprint(const Axis& axis, Kernel kernel) {
  const Rule rule(axis, kernel);
  return {rule.inside(rule.reach(axis.start).begin),
          rule.inside(rule.reach(axis.start + axis.count - 1).end - 1) + 1};
}

void Taps::compute_opencv(const Axis& axis, Kernel kernel, int origin) {
  const Rule rule(axis, kernel);
  const auto output_of = [&](int i) { return axis.start + (axis.reversed ? count - 1 - i : i); };
  for (int i = 0; i < count; ++i) {
    const Span reach = rule.reach(output_of(i));
    first[i] = rule.inside(reach.begin) - origin;
    used[i] = rule.inside(reach.end - 1) + 1 - rule.inside(reach.begin);
  }
  clear_weights(*std::max_element(used.begin(), used.end()));
  exact_.resize(width);

  for (int i = 0; i < count; ++i) {
    const Span reach = rule.reach(output_of(i));
    double total = 0;
    for (int at = reach.begin; at < reach.end; ++at) {
      total += rule.weight(output_of(i), at);
      exact_[rule.inside(at) - origin - first[i]] = total;
    }
    // Running sums are rounded, so that the weights add up to exactly 1 however many they are.
    const double scale = (1 << (kBits - kLowBits)) / total;
    for (int k = 0, before = 0; k < used[i]; ++k) {
      const int sum = floor_of(exact_[k] * scale + 0.5);
      high[static_cast<size_t>(i) * width + k] = static_cast<int16_t>(sum - before);
      before = sum;
    }
  }
}

}  // namespace feedline::pixels
