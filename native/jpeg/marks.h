// Seek marks: the points of a scan at which decoding can start.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "jpeg/header.h"
#include "jpeg/markers.h"

namespace feedline::jpeg {

// The decoder's whole state before one MCU of a scan.
struct __attribute__((packed)) Mark {
  uint32_t bit;  // in the Stream
  // A progressive scan of AC coefficients keeps the rest of its run of empty blocks in the first.
  int16_t dc[kMaxComponents];
};
static_assert(sizeof(Mark) == 10);

// Where a file's marks can stand. A step is an MCU of a baseline file, counting row by row. In a
// progressive file it is a row of MCUs, and has a mark for each scan.
struct Steps {
  int count, marks_each = 1;

  static Steps of(const Header& header) {
    if (!header.progressive) return {header.mcu_count()};
    return {header.mcus_down(),
            static_cast<int>(std::clamp<int64_t>(count_scans(header.file), 1, kMostScans))};
  }
  size_t mark_count(int stride) const { return size_t{1} * divide_up(count, stride) * marks_each; }
};

// The marks of every `stride`th step, from the first on.
struct Marks {
  static constexpr int kLongestStride = 1 << 28;

  int stride = 0;
  std::span<const Mark> at;

  bool fit(Steps steps) const {
    return stride >= 1 && stride <= kLongestStride && at.size() == steps.mark_count(stride);
  }
};

// As dense as is useful, with marks at no more than `most_steps`.
inline int mark_stride(const Header& header, size_t most_steps = SIZE_MAX) {
  const int steps = header.progressive ? header.mcus_down() : header.mcu_count();
  const int stride = divide_up(steps, static_cast<int>(std::min<size_t>(most_steps, steps)));
  if (header.progressive) return stride;
  constexpr int kFewestBlocks = 24;  // below this, starting a segment costs more than it saves
  // The inverse DCT takes blocks in pairs.
  return round_up(std::max(stride, kFewestBlocks / header.blocks_per_mcu()), 2);
}

}  // namespace feedline::jpeg
