// Lays out records of MXNet's RecordIO. _sources/records/recordio_format.py describes the bytes.
#pragma once

#include <vector>

#include "runtime/bytes.h"

namespace feedline::records {

// A record as it stands in a file, cut into parts wherever it holds the magic word.
class FramedRecord {
 public:
  explicit FramedRecord(Bytes record);

  size_t size() const;
  void write(uint8_t* out) const;

 private:
  Bytes record_;
  std::vector<size_t> part_ends_;
};

}  // namespace feedline::records
