// A fast 128-bit hash, the same on every processor. It guards against accidents, not attackers.
#pragma once

#include "runtime/bytes.h"

namespace feedline::marks {

struct Digest {
  uint64_t first = 0, second = 0;
};

// Part of the store's format: changing it needs a new format version.
Digest digest(Bytes bytes, uint64_t seed = 0);

}  // namespace feedline::marks
