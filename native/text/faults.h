// Why a row cannot be read. Python puts it into words, in _sources/tables/faults.py.
#pragma once

#include <cstdint>

namespace feedline::text {

enum class Fault : int32_t {
  kNone,
  kNotANumber,
  kNotWhole,
  kOutOfRange,
  kMissing,
  kCellCount,
  kUnknownClass,
  kNotEmpty,
  kNotAPair,
  kIndexOutOfRange,
  kRepeatedIndex,
};

// The outcome of parsing one row.
struct Verdict {
  Fault fault = Fault::kNone;
  int32_t column = 0;  // the cell of a CSV row, or the byte of a LibSVM row

  bool failed() const { return fault != Fault::kNone; }
};

}  // namespace feedline::text
