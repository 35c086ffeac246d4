// Reads byte ranges of local files. Nothing is mapped, so a file that shrinks is an error, not
// SIGBUS.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/arena.h"
#include "runtime/bytes.h"

namespace feedline {

// Failures beside errno's values, which are positive.
enum ReadError : int { kEndedEarly = -1, kNotAFile = -2, kTooLarge = -3, kChanged = -4 };

// Whether trying again may help: faults of network file systems, and a lack of descriptors.
bool is_transient(int error);

struct ReadResult {
  Bytes bytes;
  int error = 0;
};

// The version of a file, as LocalStamp in _runtime/stamps.py has it. A negative size means any.
struct Stamp {
  int64_t size, mtime, ctime, inode;
};

class File {
 public:
  static constexpr int64_t kWhole = -1;
  static constexpr int64_t kLongestRange = int64_t{1} << 31;

  explicit File(const std::string& path);
  ~File();
  File(const File&) = delete;

  // Reads `length` bytes, or kWhole for all from `offset` on, but no more than `limit`.
  ReadResult read(int64_t offset, int64_t length, int64_t limit, Arena& arena) const;

  // Whether the file is now another version than `stamp`. One that did not open is not.
  bool differs_from(const Stamp& stamp) const;

 private:
  int descriptor_;
  int error_ = 0;
  int64_t size_ = 0;
};

}  // namespace feedline
