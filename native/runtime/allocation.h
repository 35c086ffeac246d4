// Uninitialised memory, aligned to a cache line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace feedline {

struct Release {
  size_t mapped_bytes = 0;  // 0 for memory from the heap
  void operator()(uint8_t* data) const;
};

using Allocation = std::unique_ptr<uint8_t, Release>;

// For memory that is needed briefly and often, where malloc's reuse saves page faults.
Allocation allocate_from_heap(size_t bytes);

// For memory that lasts as long as a pass. Large blocks go back to the system when they are freed:
// malloc would keep them for the arena of a thread that has ended, and they would pile up.
Allocation allocate_lasting(size_t bytes);

}  // namespace feedline
