// The resample op, for planes. It has the taps of the 8-bit op, and does not round.
#pragma once

#include <vector>

#include "pixels/resample.h"
#include "planes/pick.h"
#include "planes/planes.h"
#include "runtime/require.h"

namespace feedline::planes {

// Taps as floats that add up to 1. Those of no weight are left out, since 0 times NaN is NaN.
struct Weights {
  int count = 0, width = 0;
  std::vector<int> first, used;
  std::vector<float> values;

  void compute(const pixels::Axis& axis, const pixels::Filter& filter);

 private:
  pixels::Taps taps_;
};

class Resampler {
 public:
  // `in` is the step's footprint. The result lies in `memory`, or is `in` if no value has to move.
  template <class T>
  Planes<T> run(const pixels::Resample& step, const Planes<T>& in, Scratch& memory) {
    const bool scaled = step.x.scaled() || step.y.scaled();
    if (!scaled && !step.x.reversed && !step.y.reversed) return in;
    across_.compute(step.x, step.filter);
    down_.compute(step.y, step.filter);
    const auto out = Planes<T>::allocate(memory, step.x.count, step.y.count, in.channels);
    if (across_.width == 1 && down_.width == 1) {
      pick(in, across_.first.data(), down_.first.data(), out, work_);
    } else if constexpr (std::is_same_v<T, float>) {
      convolve(in, out);
    } else {
      require(false, "classes cannot be interpolated");
    }
    return out;
  }

 private:
  void convolve(const Planes<float>& in, const Planes<float>& out);

  Weights across_, down_;
  Scratch work_;
};

}  // namespace feedline::planes
