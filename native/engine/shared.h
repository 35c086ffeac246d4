// What all passes of one loader share.
#pragma once

#include <memory>

#include "engine/counters.h"
#include "marks/store.h"
#include "runtime/arena.h"

namespace feedline::engine {

// `tables` is used only under the GIL: each batch takes its own copy before it lets go of that.
struct Shared {
  Counters counters;
  marks::Tables tables;

  // Passes that overlap share their slabs, which are freed with the last of them. Needs the GIL.
  std::shared_ptr<SlabPool> slabs() {
    std::shared_ptr<SlabPool> pool = slabs_.lock();
    if (!pool || pool->inherited()) slabs_ = pool = std::make_shared<SlabPool>();
    return pool;
  }

 private:
  std::weak_ptr<SlabPool> slabs_;
};

}  // namespace feedline::engine
