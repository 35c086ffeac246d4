// Where the renderers write, as Python gives it.
#pragma once

#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "engine/render.h"
#include "runtime/require.h"

namespace feedline::bindings {

// An engine::Target that keeps its arrays alive.
struct Target {
  Array<const double, 3> programs;
  Array<const uint8_t> constants;
  Array<uint8_t> memory;
  Array<const int64_t> offsets;
  int type;
  bool channels_last;
};

inline std::vector<engine::Target> view(const std::vector<const Target*>& targets) {
  std::vector<engine::Target> views;
  for (const Target* target : targets) {
    require(target && target->programs.shape(2) == engine::kStepWidth && target->type >= 0 &&
                target->type < static_cast<int>(pixels::DataType::kCount),
            "a target is malformed");
    views.push_back({span_of(target->programs),
                     span_of(target->constants),
                     span_of(target->memory),
                     span_of(target->offsets),
                     {static_cast<pixels::DataType>(target->type), target->channels_last}});
  }
  return views;
}

}  // namespace feedline::bindings
