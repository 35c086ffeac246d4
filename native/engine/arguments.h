// Reads the numbers of one op into the struct that its kernel takes, checking each. Their order is
// that of ARGUMENTS in feedline/_plan/ops.py.
#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "pixels/blur.h"
#include "pixels/color_matrix.h"
#include "pixels/enhance.h"
#include "pixels/fill.h"
#include "pixels/hue.h"
#include "pixels/pad.h"
#include "pixels/resample.h"
#include "pixels/store.h"
#include "pixels/tables.h"
#include "pixels/warp.h"
#include "runtime/require.h"

namespace feedline::engine {

class Arguments {
 public:
  static constexpr int kLongestSide = 1 << 28;

  explicit Arguments(std::span<const double> step) : next_(step.data()) {}

  int integer(int least, int most = kLongestSide) {
    const double value = *next_++;
    require(value >= least && value <= most, "a step's argument is out of range");
    return static_cast<int>(value);
  }

  bool flag() { return integer(0, 1); }

  template <class Enum>
  Enum choice() {
    return static_cast<Enum>(integer(0, static_cast<int>(Enum::kCount) - 1));
  }

  float real() {
    const float value = static_cast<float>(*next_++);
    require(std::isfinite(value), "a step's argument is not finite");
    return value;
  }

  double exact() {
    const double value = *next_++;
    require(std::isfinite(value), "a step's argument is not finite");
    return value;
  }

  // Small enough that a sum of pixels times such numbers fits an int.
  float factor() { return std::clamp(real(), -1e6f, 1e6f); }

  uint32_t seed() { return static_cast<uint32_t>(integer(0, std::numeric_limits<int>::max())); }

  std::array<uint8_t, pixels::kMaxChannels> color() {
    std::array<uint8_t, pixels::kMaxChannels> color;
    for (uint8_t& value : color) value = static_cast<uint8_t>(integer(0, 255));
    return color;
  }

  // May be NaN, which marks missing values in a raster.
  template <class T>
  std::array<T, pixels::kMaxChannels> fill() {
    std::array<T, pixels::kMaxChannels> fill;
    for (T& value : fill) {
      const double given = *next_++;
      require(std::is_floating_point_v<T> || std::abs(given) <= 0x1p53, "a fill is out of range");
      value = static_cast<T>(given);
    }
    return fill;
  }

  // Top, left, height and width.
  pixels::Rect area_of(const pixels::Image& image) {
    const int top = integer(0, image.height), left = integer(0, image.width);
    const int height = integer(0, image.height - top), width = integer(0, image.width - left);
    return {left, top, width, height};
  }

 private:
  const double* next_;
};

inline pixels::Resample read_resample(Arguments& arguments) {
  const auto read_axis = [&](int& origin, pixels::Axis& axis) {
    origin = arguments.integer(0);
    axis.source = arguments.integer(1);
    axis.size = arguments.integer(1);
    axis.start = arguments.integer(0, axis.size - 1);
    axis.count = arguments.integer(1, axis.size - axis.start);
    axis.reversed = arguments.flag();
  };
  pixels::Resample step;
  read_axis(step.top, step.y);
  read_axis(step.left, step.x);
  step.filter = {arguments.choice<pixels::Kernel>(), arguments.flag(),
                 arguments.choice<pixels::Edge>()};
  return step;
}

// The fill follows, as pixels or as values.
inline pixels::Pad read_pad_sides(Arguments& arguments) {
  return {arguments.integer(0),
          arguments.integer(0),
          arguments.integer(0),
          arguments.integer(0),
          arguments.choice<pixels::Border>(),
          {}};
}

inline pixels::Pad read_pad(Arguments& arguments) {
  pixels::Pad step = read_pad_sides(arguments);
  step.fill = arguments.color();
  return step;
}

// The fill follows, as pixels or as values.
inline pixels::Warp read_warp_map(Arguments& arguments) {
  pixels::Warp step{};
  step.height = arguments.integer(1);
  step.width = arguments.integer(1);
  step.kernel = arguments.choice<pixels::WarpKernel>();
  for (bool* flag : {&step.soft_edge, &step.coarse, &step.truncates}) *flag = arguments.flag();
  for (double& value : step.matrix) value = arguments.exact();
  return step;
}

inline pixels::Warp read_warp(Arguments& arguments) {
  pixels::Warp step = read_warp_map(arguments);
  step.fill = arguments.color();
  return step;
}

inline pixels::ColorMatrix read_color_matrix(Arguments& arguments) {
  pixels::ColorMatrix step;
  step.channels = arguments.integer(1, pixels::kMaxChannels);
  for (auto& row : step.rows) {
    for (float& value : row) value = arguments.factor();
  }
  return step;
}

inline Bytes read_tables(Arguments& arguments, Bytes constants) {
  const size_t offset = arguments.integer(0), size = arguments.integer(1, 3) * pixels::kTableSize;
  require(offset + size <= constants.size(), "a table lies outside the constants");
  return constants.subspan(offset, size);
}

inline pixels::Enhance read_enhance(Arguments& arguments) {
  return {arguments.choice<pixels::Enhancement>(), arguments.factor(), arguments.flag()};
}

inline pixels::Hue read_hue(Arguments& arguments) {
  return {arguments.choice<pixels::HueSpace>(), arguments.factor(), arguments.factor(),
          arguments.factor()};
}

inline pixels::Blur read_blur(Arguments& arguments) {
  constexpr int kLargest = pixels::Blur::kLargestRadius;
  return {arguments.integer(0, kLargest), arguments.integer(0, kLargest), arguments.real(),
          arguments.choice<pixels::Border>()};
}

inline pixels::Fill read_fill(Arguments& arguments, const pixels::Image& image) {
  return {arguments.area_of(image), arguments.color(), arguments.flag(), arguments.seed()};
}

inline pixels::Erase read_erase(Arguments& arguments, const pixels::Image& image) {
  pixels::Erase step;
  step.area = arguments.area_of(image);
  for (float& value : step.mean) value = arguments.real();
  for (float& value : step.deviation) value = arguments.real();
  step.seed = arguments.seed();
  return step;
}

inline pixels::Store read_store(Arguments& arguments) {
  pixels::Store step;
  for (float& value : step.scale) value = arguments.real();
  for (float& value : step.bias) value = arguments.real();
  return step;
}

}  // namespace feedline::engine
