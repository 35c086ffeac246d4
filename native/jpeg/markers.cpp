#include "jpeg/markers.h"

#include <algorithm>

namespace feedline::jpeg {

std::optional<MarkerSegment> take_segment(Bytes& rest) {
  while (rest.size() >= 2 && rest[0] == 0xff && rest[1] == 0xff) rest = rest.subspan(1);
  if (rest.size() < 2 || rest[0] != 0xff) return {};
  if (rest[1] == kEndOfImage) return MarkerSegment{kEndOfImage, {}};
  const size_t length = rest.size() < 4 ? 0 : load_big16(&rest[2]);
  if (length < 2 || length > rest.size() - 2) return {};
  const MarkerSegment segment{rest[1], rest.subspan(4, length - 2)};
  rest = rest.subspan(2 + length);
  return segment;
}

size_t find_marker(Bytes bytes) {
  for (size_t at = 0; at + 1 < bytes.size(); ++at) {
    const void* found = std::memchr(&bytes[at], 0xff, bytes.size() - 1 - at);
    if (!found) break;
    at = static_cast<const uint8_t*>(found) - bytes.data();
    const int next = bytes[at + 1];
    if (next != 0 && next != 0xff && (next < kFirstRestart || next > kLastRestart)) return at;
  }
  return bytes.size();
}

int64_t count_scans(Bytes file) {
  if (file.size() < 2 || file[0] != 0xff || file[1] != kStartOfImage) return 0;
  int64_t count = 0;
  for (Bytes rest = file; (rest = rest.subspan(find_marker(rest))).size() >= 4;) {
    const int marker = rest[1];
    if (marker == kEndOfImage && count) break;
    count += marker == kStartOfScan;
    // libjpeg steps over a reserved marker alone, if it meets one in place of a restart marker.
    const bool alone = marker < kBaselineFrame || marker == kStartOfImage || marker == kEndOfImage;
    rest = rest.subspan(std::min<size_t>(2 + (alone ? 0 : load_big16(&rest[2])), rest.size()));
  }
  return count;
}

}  // namespace feedline::jpeg
