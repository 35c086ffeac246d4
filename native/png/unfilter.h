// Undoes the filters of a PNG file's rows, sixteen rows at a time.
#pragma once

#include "runtime/bytes.h"

namespace feedline::png {

inline constexpr int kBandRows = 16, kLastFilter = 4;
// How far before and after a row of the result it writes, and how far after a band it reads.
inline constexpr size_t kRowSlack = 160;

struct Band {
  // Rows of a filter's number and the filtered bytes. All kBandRows are read, used or not.
  const uint8_t* in;
  size_t in_stride;
  // The last of these rows begins as the row above the band, which is zeros for the first band.
  uint8_t* out;
  size_t out_stride;
  // How much of each row is wanted. No byte depends on any to its right.
  size_t bytes;
};

// `pixel_bytes` is rounded up to 1.
void unfilter(const Band& band, int pixel_bytes);

}  // namespace feedline::png
