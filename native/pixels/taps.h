// Filter weights for resampling along one axis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace feedline::pixels {

// The numbers are shared with feedline/_plan/ops.py.
enum class Kernel {
  kNearest,
  kBox,
  kTriangle,
  kHamming,
  kCubic,       // Keys, a = -0.5, as in Pillow
  kSharpCubic,  // Keys, a = -0.75, as in PyTorch and OpenCV
  kLanczos3,
  kOverlap,  // each source pixel weighs as much as the output pixel covers of it
  // The rules of OpenCV's resize. They never antialias, repeat the edge, and round only once.
  kOpenCvNearest,
  kOpenCvLinear,
  kOpenCvCubic,
  kOpenCvArea,
  kOpenCvLanczos,
  kOpenCvGrowingArea,  // what it makes of kOpenCvArea if either axis grows
  kCount
};

inline bool is_opencv(Kernel kernel) { return kernel >= Kernel::kOpenCvNearest; }

// What becomes of taps that fall outside the source.
enum class Edge { kRenormalize, kRepeat, kCount };

struct Filter {
  Kernel kernel;
  bool antialias;  // widens the kernel when shrinking
  Edge edge;
};

// `source` pixels are stretched to `size`, of which `count` are kept from `start` on.
struct Axis {
  int source, size, start, count;
  bool reversed;
  // Fractions of the first and last source pixel that lie outside what is stretched.
  double trim_before = 0, trim_after = 0;

  double extent() const { return source - trim_before - trim_after; }
  bool scaled() const { return source != size || extent() != source; }
};

struct Span {
  int begin, end;
  int size() const { return end - begin; }
};

// The source pixels that the kept outputs read.
Span footprint(const Axis& axis, const Filter& filter);
Span opencv_footprint(const Axis& axis, Kernel kernel);

// Output i is the sum over k < used[i] of weight(i * width + k) * source[first[i] + k], rounded and
// shifted right by kBits. Positions count from the start of the footprint.
//
// The weights are Pillow's, to the bit. 14 bits would save a multiplication, but then ties fall the
// other way, and a second pass can double the difference. OpenCV's have only a high part.
struct Taps {
  static constexpr int kBits = 22, kLowBits = 8;
  // Zeros that follow the last weight, for kernels that load whole vectors.
  static constexpr int kSlack = 16;

  int count = 0;
  int width = 0;  // even; unused weights are zero
  std::vector<int> first, used;
  // Each weight in two parts, since vector units multiply 16-bit numbers.
  std::vector<int16_t> high, low;

  int32_t weight(size_t at) const { return high[at] * (1 << kLowBits) + low[at]; }
  void compute(const Axis& axis, const Filter& filter);

 private:
  void clear_weights(int longest);
  void set_weight(size_t at, double weight);
  void compute_nearest(const Axis& axis, int origin);
  void compute_opencv(const Axis& axis, Kernel kernel, int origin);
  std::vector<double> exact_;
};

}  // namespace feedline::pixels
