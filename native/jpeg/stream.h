// A scan's coded bits, with byte stuffing and restart markers taken out.
#pragma once

#include <vector>

#include "jpeg/header.h"
#include "jpeg/verdict.h"
#include "runtime/bytes.h"

namespace feedline::jpeg {

class Stream {
 public:
  // Readable bytes past the end. Decoders check their position at least this often, not per symbol.
  static constexpr size_t kPadding = 16 << 10;

  static constexpr size_t kAll = SIZE_MAX / 8;

  // Loads at least `bits`, or kAll. False if the scan is not a series of numbered restart intervals
  // closed by an end marker, or is too long for 32-bit bit positions.
  bool load(const Header& header, size_t bits);
  // The same for all of one scan of a progressive file, which any marker may close.
  bool load(const Scan& scan);

  const uint8_t* data() const { return memory_.data(); }
  uint32_t bit_count() const { return interval_starts_.back(); }

  // Interval i is the bits from interval_start(i) to interval_start(i + 1).
  size_t interval_count() const { return interval_starts_.size() - 1; }
  uint32_t interval_start(size_t interval) const { return interval_starts_[interval]; }

  Verdict judge_intervals(size_t expected) const {
    if (interval_count() == expected) return Verdict::kRegular;
    // Without any marker, the interval that the header declares may simply be wrong.
    return interval_count() > 1 && interval_count() < expected ? Verdict::kCutShort
                                                               : Verdict::kIrregular;
  }

 private:
  bool load(Bytes coded, bool restarts, int closing_marker, size_t bits);

  Scratch memory_;
  std::vector<uint32_t> interval_starts_;
};

// The next 57 bits or more, at the top of the word.
inline uint64_t peek(const uint8_t* data, size_t bit) {
  return load_big64(data + bit / 8) << bit % 8;
}

}  // namespace feedline::jpeg
