#include "png/sound_files.h"

#include <algorithm>
#include <atomic>

namespace feedline::png {
namespace {

constexpr size_t kBuckets = 1 << 18, kSlots = 8;

// Half of a digest chooses the bucket, and the other half is kept in it. Zero is a free slot.
using Slot = std::atomic<uint64_t>;

uint64_t tag_of(marks::Digest file) { return file.second | 1; }

// Empty if there is no memory. No lock guards the first call, since a fork could copy it.
std::span<Slot> bucket_of(marks::Digest file) {
  static constinit std::atomic<Slot*> table = nullptr;
  if (!table) {
    // From calloc, whose pages take no memory until they are written.
    Slot *fresh = static_cast<Slot*>(std::calloc(kBuckets * kSlots, sizeof(Slot))), *none = nullptr;
    if (!fresh) return {};
    if (!table.compare_exchange_strong(none, fresh)) std::free(fresh);
  }
  return {table + file.first % kBuckets * kSlots, kSlots};
}

}  // namespace

bool is_known_sound(marks::Digest file) {
  return std::ranges::any_of(bucket_of(file), [&](Slot& slot) { return slot == tag_of(file); });
}

void note_sound(marks::Digest file) {
  for (Slot& slot : bucket_of(file)) {
    uint64_t found = 0;
    if (slot.compare_exchange_strong(found, tag_of(file)) || found == tag_of(file)) return;
  }
}

}  // namespace feedline::png
