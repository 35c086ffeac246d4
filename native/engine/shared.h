// What all passes of one loader share.
#pragma once

#include "engine/counters.h"
#include "marks/store.h"

namespace feedline::engine {

// `tables` is used only under the GIL: each batch takes its own copy before it lets go of that.
struct Shared {
  Counters counters;
  marks::Tables tables;
};

}  // namespace feedline::engine
