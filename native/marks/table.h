// A hash table of seek marks in two files, which any number of processes use at once without locks.
//
// The data file is a log of records: a checksum (8 bytes), the stride (4) and the marks. The
// checksum is seeded with the image's digest, so a record that is damaged, half written or another
// image's is simply not found.
//
// The index file is levels of buckets, each level four times the last. A key has one bucket in each
// level and takes a slot in the first that has room, so the table grows without ever being rebuilt.
// A slot is 24 bits of the key over a record's offset plus one; zero, or the end of the file, is
// free.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "jpeg/marks.h"
#include "marks/digest.h"
#include "runtime/arena.h"

namespace feedline::marks {

class Table {
 public:
  // What an image's entry takes beside its marks, with its share of the index at its emptiest.
  static constexpr size_t kOverheadBytes = 12 + 56;

  // The numbers are shared with feedline/_runtime/mark_store.py.
  enum class State { kOpen, kFull, kUnwritable };

  // Takes over both descriptors. `data` appends. The files together stay within `limit` bytes.
  Table(int index, int data, int64_t limit) : index_(index), data_(data), limit_(limit) {}
  ~Table();

  // The marks lie in `arena`. `stride` is the likeliest one.
  std::optional<jpeg::Marks> find(Digest key, jpeg::Steps steps, int stride, Arena& arena) const;
  void add(Digest key, const jpeg::Marks& marks);

  State state() const { return state_; }

 private:
  std::optional<jpeg::Marks> read_record(int64_t offset, Digest key, jpeg::Steps steps, int stride,
                                         Arena& arena) const;
  std::optional<int64_t> append(Bytes record, int64_t index_bytes);

  const int index_, data_;
  const int64_t limit_;
  std::atomic<State> state_{State::kOpen};
  std::mutex adding_;
  int64_t data_bytes_ = -1, index_bytes_ = 0;  // as last seen
};

}  // namespace feedline::marks
