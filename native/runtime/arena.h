// Memory for the bytes that a batch reads, reused from batch to batch without page faults.
#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/bytes.h"

namespace feedline {

using Slab = Allocation;

// Slabs that no arena is using.
class SlabPool {
 public:
  static constexpr size_t kSlabBytes = 2 << 20;

  Slab take();
  void give_back(std::vector<Slab>& slabs);
  // Whether this is a forked child's copy, whose mutex may be held.
  bool inherited() const { return ::getpid() != owner_; }

 private:
  const pid_t owner_ = ::getpid();
  std::mutex mutex_;
  std::vector<Slab> idle_;
  size_t made_ = 0;
};

// Hands out pieces of slabs to several threads. All pieces end with the arena.
class Arena {
 public:
  explicit Arena(std::shared_ptr<SlabPool> pool) : pool_(std::move(pool)) {}
  ~Arena() { pool_->give_back(slabs_); }

  uint8_t* allocate(size_t bytes);

 private:
  std::shared_ptr<SlabPool> pool_;
  std::mutex mutex_;
  std::vector<Slab> slabs_, oversized_;
  size_t used_ = 0;
};

}  // namespace feedline
