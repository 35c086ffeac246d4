#include "runtime/arena.h"

namespace feedline {

Slab SlabPool::take() {
  std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(++made_);  // so that giving back, in a destructor, allocates nothing
    return allocate_lasting(kSlabBytes);
  }
  Slab slab = std::move(idle_.back());
  idle_.pop_back();
  return slab;
}

void SlabPool::give_back(std::vector<Slab>& slabs) {
  if (slabs.empty() || inherited()) return;
  std::lock_guard lock(mutex_);
  for (Slab& slab : slabs) idle_.push_back(std::move(slab));
  slabs.clear();
}

uint8_t* Arena::allocate(size_t bytes) {
  bytes = round_up<size_t>(bytes, 64);
  std::lock_guard lock(mutex_);
  if (bytes > SlabPool::kSlabBytes / 2) {
    return oversized_.emplace_back(allocate_from_heap(bytes)).get();
  }
  if (slabs_.empty() || used_ + bytes > SlabPool::kSlabBytes) {
    slabs_.push_back(pool_->take());
    used_ = 0;
  }
  used_ += bytes;
  return slabs_.back().get() + used_ - bytes;
}

}  // namespace feedline
