// Seek marks: the points of a scan at which decoding can start.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "jpeg/header.h"

namespace feedline::jpeg {

// The decoder's whole state before one MCU.
struct __attribute__((packed)) Mark {
  uint32_t bit;  // in the Stream
  int16_t dc[kMaxComponents];
};
static_assert(sizeof(Mark) == 10);

// Mark i stands before MCU i * stride, counting MCUs row by row.
struct Marks {
  int stride = 0;
  std::span<const Mark> at;
};

// As dense as is useful, within a fixed share of the scan's size.
inline int mark_stride(const Header& header) {
  constexpr size_t kScanBytesPerMark = sizeof(Mark) * 40;
  constexpr int kFewestBlocks = 24;
  const int affordable =
      static_cast<int>(std::max<size_t>(header.scan.size() / kScanBytesPerMark, 1));
  const int stride =
      std::max(divide_up(header.mcu_count(), affordable), kFewestBlocks / header.blocks_per_mcu());
  return round_up(stride, 2);  // the inverse DCT takes blocks in pairs
}

}  // namespace feedline::jpeg
