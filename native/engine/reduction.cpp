#include "engine/reduction.h"

#include <bit>
#include <optional>

#include "engine/arguments.h"

namespace feedline::engine {

namespace {

std::optional<pixels::Resample> opening_resample(Program program) {
  Arguments arguments(program);
  if (program.size() < kStepWidth || arguments.choice<Op>() != Op::kResample) return {};
  return read_resample(arguments);
}

}  // namespace

int allowed_reduction(Program program) {
  const auto step = opening_resample(program);
  if (!step || step->filter.kernel == pixels::Kernel::kNearest) return 1;
  const unsigned ratio = std::min(step->x.source / step->x.size, step->y.source / step->y.size);
  return static_cast<int>(std::bit_floor(std::clamp(ratio, 1u, 8u)));
}

Reduced Reduced::of(int factor, int stored_width, int stored_height,
                    pixels::Orientation orientation) {
  const int across = orientation.flip_x ? round_up(stored_width, factor) - stored_width : 0;
  const int down = orientation.flip_y ? round_up(stored_height, factor) - stored_height : 0;
  return orientation.transposed ? Reduced{factor, down, across} : Reduced{factor, across, down};
}

pixels::Resample Reduced::first_step(Program program) const {
  pixels::Resample step = opening_resample(program).value();
  const auto reduce = [&](int& origin, pixels::Axis& axis, int lead) {
    const int begin = origin + lead, end = begin + axis.source;
    origin = begin / factor;
    axis.source = divide_up(end, factor) - origin;
    axis.trim_before = static_cast<double>(begin % factor) / factor;
    axis.trim_after = static_cast<double>(round_up(end, factor) - end) / factor;
  };
  reduce(step.left, step.x, lead_x);
  reduce(step.top, step.y, lead_y);
  return step;
}

}  // namespace feedline::engine
