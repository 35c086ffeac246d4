#include "audio/mp3_frames.h"

#include <algorithm>

namespace feedline::audio {
namespace {

constexpr int kMpeg1 = 3, kReservedVersion = 1, kLayer3 = 1, kSingleChannel = 3;
// By the header's version: MPEG-2.5, reserved, MPEG-2 and MPEG-1.
constexpr int kRates[4][3] = {
    {11025, 12000, 8000}, {}, {22050, 24000, 16000}, {44100, 48000, 32000}};
// For the later versions, and for MPEG-1. A free or a forbidden bit rate is 0.
constexpr int kKilobits[2][16] = {
    {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0},
    {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0}};

}  // namespace

std::optional<Mp3Header> parse_mp3_header(Bytes data) {
  if (data.size() < 4 || data[0] != 0xFF || data[1] >> 5 != 7) return {};
  const int version = data[1] >> 3 & 3, layer = data[1] >> 1 & 3, rate_number = data[2] >> 2 & 3;
  const int kilobits = kKilobits[version == kMpeg1][data[2] >> 4], padding = data[2] >> 1 & 1;
  if (version == kReservedVersion || layer != kLayer3 || rate_number == 3 || !kilobits) return {};
  const int rate = kRates[version][rate_number], samples = version == kMpeg1 ? 1152 : 576;
  return Mp3Header{rate, data[3] >> 6 == kSingleChannel ? 1 : 2,
                   samples / 8 * 1000 * kilobits / rate + padding};
}

std::vector<int64_t> find_mp3_frames(Bytes file, size_t start, size_t stop, size_t fewest) {
  for (; start < std::min(stop, file.size()); ++start) {
    const auto first = parse_mp3_header(file.subspan(start));
    if (!first) continue;
    std::vector<int64_t> bounds{static_cast<int64_t>(start)};
    while (const auto next = parse_mp3_header(file.subspan(bounds.back()))) {
      const bool is_alike = next->rate == first->rate && next->channels == first->channels;
      if (!is_alike || bounds.back() + next->bytes > std::ssize(file)) break;
      bounds.push_back(bounds.back() + next->bytes);
    }
    if (bounds.size() > fewest) return bounds;
  }
  return {};
}

}  // namespace feedline::audio
