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
  static constexpr int kLongestStride = 1 << 28;

  int stride = 0;
  std::span<const Mark> at;

  bool fit(const Header& header) const {
    return stride >= 1 && stride <= kLongestStride &&
           std::ssize(at) == divide_up(header.mcu_count(), stride);
  }
};

// As dense as is useful, with no more than `most_marks`.
inline int mark_stride(const Header& header, size_t most_marks = SIZE_MAX) {
  constexpr int kFewestBlocks = 24;  // below this, starting a segment costs more than it saves
  const int mcus = header.mcu_count();
  const int stride = std::max(divide_up(mcus, static_cast<int>(std::min<size_t>(most_marks, mcus))),
                              kFewestBlocks / header.blocks_per_mcu());
  return round_up(stride, 2);  // the inverse DCT takes blocks in pairs
}

}  // namespace feedline::jpeg
