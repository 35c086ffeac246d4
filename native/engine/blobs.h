// The bytes of one batch's samples, and the headers and marks of those that are JPEGs.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "engine/threads.h"
#include "jpeg/header.h"
#include "runtime/file.h"

namespace feedline::engine {

// Row i is lengths[i] bytes from offsets[i] of the file named `prefix` plus the zero-terminated
// string at names[name_starts[i]]. Rows with a negative name start are not read. If there are
// stamps, row i fails unless its file is the version stamps[i].
struct Ranges {
  std::string_view prefix, names;
  std::span<const int64_t> name_starts, offsets, lengths;
  std::span<const Stamp> stamps;
};

class Blobs {
 public:
  struct Blob {
    Bytes bytes;
    int error = 0;  // errno, or a ReadError
    std::optional<jpeg::Header> jpeg;
    std::optional<marks::Digest> key{};  // if its marks are worth storing
    std::optional<jpeg::Marks> marks{};  // if they were found

    bool baseline() const { return jpeg && !jpeg->progressive; }
  };

  Blobs(Threads& threads, size_t count)
      : arena_(threads.slabs()), tables_(threads.shared().tables), blobs_(count) {}

  // Reads at most `limit` bytes of each range.
  void read(Threads& threads, const Ranges& ranges, int64_t limit);
  void copy_in(size_t row, Bytes bytes);
  void keep_marks(size_t row, const jpeg::Marks& marks) const;

  size_t size() const { return blobs_.size(); }
  const Blob& operator[](size_t row) const { return blobs_.at(row); }

 private:
  void read_rows(const Ranges& ranges, size_t first, size_t end, int64_t limit,
                 const ThreadPool& pool);
  void find_marks(Blob& blob);

  Arena arena_;
  marks::Tables tables_;
  std::vector<Blob> blobs_;
};

}  // namespace feedline::engine
