// Reads the numbers of one step into the struct that its kernel takes, checking each.
#pragma once

#include <cmath>
#include <span>
#include <stdexcept>
#include <string>

#include "pixels/pad.h"
#include "pixels/resample.h"
#include "pixels/store.h"

namespace feedline::engine {

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(std::string("feedline has a bug, please report it: ") + what);
}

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

inline pixels::Pad read_pad(Arguments& arguments) {
  pixels::Pad step{arguments.integer(0),
                   arguments.integer(0),
                   arguments.integer(0),
                   arguments.integer(0),
                   arguments.choice<pixels::Border>(),
                   {}};
  for (uint8_t& value : step.fill) value = static_cast<uint8_t>(arguments.integer(0, 255));
  return step;
}

inline pixels::Store read_store(Arguments& arguments) {
  pixels::Store step;
  for (float& value : step.scale) value = arguments.real();
  for (float& value : step.bias) value = arguments.real();
  return step;
}

}  // namespace feedline::engine
