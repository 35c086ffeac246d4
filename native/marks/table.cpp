#include "marks/table.h"

#include <unistd.h>

#include <array>
#include <vector>

#include "runtime/per_thread.h"

namespace feedline::marks {
namespace {

constexpr int kSlots = 32, kLevels = 14, kOffsetBits = 40;
constexpr size_t kChecksumBytes = 8, kHeadBytes = kChecksumBytes + 4;
using Bucket = std::array<uint64_t, kSlots>;

uint64_t tag_of(uint64_t word) { return word >> kOffsetBits; }

int64_t level_start(int level) { return ((int64_t{1} << 2 * level) - 1) / 3 * sizeof(Bucket); }

struct Slot {
  int level;
  int64_t position;
  uint64_t value;
};

// Calls visit(slot) on the key's slots in probing order, until it returns true.
template <class Visit>
void probe(int index, Digest key, Visit visit) {
  for (int level = 0; level < kLevels; ++level) {
    const int64_t start =
        level_start(level) + key.first % (uint64_t{1} << 2 * level) * sizeof(Bucket);
    Bucket bucket{};
    if (::pread(index, bucket.data(), sizeof bucket, start) < 0) return;
    for (int i = 0; i < kSlots; ++i) {
      // Each key starts elsewhere, so that two processes seldom claim one slot.
      const int64_t at = (tag_of(key.first) + i) % kSlots;
      if (visit(Slot{level, start + 8 * at, bucket[at]})) return;
    }
  }
}

uint64_t checksum(Digest key, Bytes record) {
  return digest(record.subspan(kChecksumBytes), key.second).first ^ key.first;
}

}  // namespace

Table::~Table() {
  ::close(index_);
  ::close(data_);
}

std::optional<jpeg::Marks> Table::find(Digest key, jpeg::Steps steps, int stride,
                                       Arena& arena) const {
  std::optional<jpeg::Marks> found;
  probe(index_, key, [&](Slot slot) {
    if (slot.value && tag_of(slot.value) == tag_of(key.first)) {
      found = read_record(slot.value % (uint64_t{1} << kOffsetBits) - 1, key, steps, stride, arena);
    }
    return found || !slot.value;
  });
  return found;
}

std::optional<jpeg::Marks> Table::read_record(int64_t offset, Digest key, jpeg::Steps steps,
                                              int stride, Arena& arena) const {
  // The second try is for records whose writer chose another stride.
  for (int tries = 0; tries < 2 && stride >= 1 && stride <= jpeg::Marks::kLongestStride; ++tries) {
    const size_t count = steps.mark_count(stride), size = kHeadBytes + count * sizeof(jpeg::Mark);
    uint8_t* record = arena.allocate(size);
    const ssize_t got = ::pread(data_, record, size, offset);
    if (got < static_cast<ssize_t>(kHeadBytes)) break;
    if (const int stored = load<int32_t>(record + kChecksumBytes); stored != stride) {
      stride = stored;
    } else if (static_cast<size_t>(got) == size &&
               load<uint64_t>(record) == checksum(key, {record, size})) {
      return jpeg::Marks{stride, {reinterpret_cast<const jpeg::Mark*>(record + kHeadBytes), count}};
    }
  }
  return {};
}

void Table::add(Digest key, const jpeg::Marks& marks) {
  if (state_ != State::kOpen) return;
  struct Record : std::vector<uint8_t> {};
  auto& record = per_thread<Record>();
  record.resize(kHeadBytes + marks.at.size_bytes());
  std::memcpy(&record[kChecksumBytes], &marks.stride, sizeof marks.stride);
  std::memcpy(&record[kHeadBytes], marks.at.data(), marks.at.size_bytes());
  const uint64_t sum = checksum(key, record);
  std::memcpy(record.data(), &sum, sizeof sum);

  // Another process may still claim the same slot. That loses an entry, which is added again later.
  std::lock_guard lock(adding_);
  probe(index_, key, [&](Slot slot) {
    // A slot with this tag led to no valid record, or the caller would not have walked the scan.
    if (slot.value && tag_of(slot.value) != tag_of(key.first)) return false;
    // The record comes first, so that no slot ever points at one still being written.
    if (const auto offset = append(record, level_start(slot.level + 1))) {
      const uint64_t value = tag_of(key.first) << kOffsetBits | (*offset + 1);
      if (::pwrite(index_, &value, sizeof value, slot.position) != sizeof value)
        state_ = State::kUnwritable;
    }
    return true;
  });
}

std::optional<int64_t> Table::append(Bytes record, int64_t index_bytes) {
  const auto size = static_cast<int64_t>(record.size());
  if (data_bytes_ < 0) {
    data_bytes_ = ::lseek(data_, 0, SEEK_END);
    index_bytes_ = ::lseek(index_, 0, SEEK_END);
  }
  index_bytes_ = std::max(index_bytes_, index_bytes);
  if (data_bytes_ + size + index_bytes_ > std::min(limit_, int64_t{1} << (kOffsetBits - 1))) {
    state_ = State::kFull;
    return {};
  }
  if (::write(data_, record.data(), size) != size) {
    state_ = State::kUnwritable;
    return {};
  }
  data_bytes_ = ::lseek(data_, 0, SEEK_CUR);
  return data_bytes_ - size;
}

}  // namespace feedline::marks
