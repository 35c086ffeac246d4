// The framing of a JPEG file: markers, the segments that they open, and the coded data between.
#pragma once

#include <optional>

#include "runtime/bytes.h"

namespace feedline::jpeg {

enum Marker {
  kBaselineFrame = 0xc0,
  kExtendedFrame = 0xc1,
  kProgressiveFrame = 0xc2,
  kHuffmanTables = 0xc4,
  kFirstRestart = 0xd0,
  kLastRestart = 0xd7,
  kStartOfImage = 0xd8,
  kEndOfImage = 0xd9,
  kStartOfScan = 0xda,
  kQuantizationTables = 0xdb,
  kRestartInterval = 0xdd,
  kFirstApplication = 0xe0,
  kLastApplication = 0xef,
  kComment = 0xfe,
};

struct MarkerSegment {
  int marker;
  Bytes body;
};

// Takes a segment, or the end marker, off the front of `rest`. Nothing if neither is there in full.
std::optional<MarkerSegment> take_segment(Bytes& rest);

// Where the first marker begins that does not belong to coded data; or the size, if none does.
size_t find_marker(Bytes bytes);

// Each scan is a pass over the whole picture, and may take only a few bytes. Encoders write about
// ten.
inline constexpr int kMostScans = 256;

// Of any kind of JPEG file, however damaged: no decoder meets more scans than this.
int64_t count_scans(Bytes file);

}  // namespace feedline::jpeg
