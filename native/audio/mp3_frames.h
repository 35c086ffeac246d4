// Finds the frames of an MP3 file from their headers, without decoding them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/bytes.h"

namespace feedline::audio {

struct Mp3Header {
  int rate, channels, bytes;
};

// Nothing unless `data` begins with the header of a Layer III frame that states its bit rate.
std::optional<Mp3Header> parse_mp3_header(Bytes data);

// The first run of at least `fewest` whole frames of one rate and number of channels that begins at
// or after `start`, but before `stop`: where each frame begins, and where the last ends.
std::vector<int64_t> find_mp3_frames(Bytes file, size_t start, size_t stop, size_t fewest);

}  // namespace feedline::audio
