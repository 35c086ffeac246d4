// Cuts the segments under a window out of a JPEG's scan.
#pragma once

#include <vector>

#include "engine/staging.h"
#include "jpeg/walk.h"

namespace feedline::engine {

// One for each thread: it keeps its memory and tables from image to image.
class Cutter {
 public:
  std::vector<StagedSegment> segments;
  std::vector<uint32_t> words;

  // False if the scan is not regular.
  bool cut(const Blobs& blobs, size_t row, const pixels::Rect& mcus, Counters& counters);

 private:
  // False if the marks contradict the stream.
  bool cut_at(const jpeg::Header& header, const jpeg::Marks& marks, const pixels::Rect& mcus);
  // Returns where `begin` lies in the words. A range that starts in the last word copied shares it.
  uint32_t copy_bits(uint32_t begin, uint32_t end);

  jpeg::Stream stream_;
  jpeg::Tables tables_;
  std::vector<jpeg::Mark> marks_;
  size_t copied_to_ = 0;  // in words of the stream
};

}  // namespace feedline::engine
