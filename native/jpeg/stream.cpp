#include "jpeg/stream.h"

#include "jpeg/markers.h"
#include "simd/simd.h"

namespace feedline::jpeg {
namespace {

constexpr size_t kLongestScan = 500 << 20;

struct Cursor {
  const uint8_t* in;
  uint8_t* out;
};

// Copies coded bytes, dropping the zero after each 0xff. Stops at the next marker, or at `end`.
namespace portable {
Cursor unstuff(Cursor at, const uint8_t* end) {
  while (at.in < end) {
    const auto* found = static_cast<const uint8_t*>(std::memchr(at.in, 0xff, end - at.in));
    const size_t plain = (found ? found : end) - at.in;
    std::memcpy(at.out, at.in, plain);
    at = {at.in + plain, at.out + plain};
    if (end - at.in < 2 || at.in[1] != 0) break;
    *at.out++ = 0xff;
    at.in += 2;
  }
  return at;
}
}  // namespace portable

#define FEEDLINE_KERNELS "jpeg/unstuff_simd.h"
#include "simd/each_path.h"

}  // namespace

bool Stream::load(const Header& header, size_t bits) {
  return load(header.scan, header.restart_interval, kEndOfImage, bits);
}

bool Stream::load(const Scan& scan) {
  return load(scan.coded, scan.restart_interval, scan.coded.back(), kAll);
}

bool Stream::load(Bytes coded, bool restarts, int closing_marker, size_t bits) {
  interval_starts_.assign(1, 0);
  if (coded.size() > kLongestScan) return false;
  const auto copy_to_marker = FEEDLINE_SIMD(unstuff);
  const uint8_t* const end = coded.data() + coded.size();
  uint8_t* const begin = memory_.reserve(coded.size() + kPadding);
  const size_t wanted = bits / 8 + 1;
  for (Cursor at{coded.data(), begin};;) {
    // Stuffing makes the input longer than the output, so this may take a few rounds.
    const size_t lacking = wanted - (at.out - begin) + 1;
    const uint8_t* const stop = at.in + std::min<size_t>(lacking, end - at.in);
    at = copy_to_marker(at, stop);
    const size_t copied = at.out - begin;
    if (copied < wanted && stop < end && stop - at.in < 2) continue;

    const int next_restart = kFirstRestart + interval_count() % 8;
    interval_starts_.push_back(static_cast<uint32_t>(8 * copied));
    while (at.in < end && *at.in == 0xff) ++at.in;
    if (copied >= wanted || (at.in < end && *at.in == closing_marker)) {
      std::memset(at.out, 0, 16);
      return true;
    }
    if (at.in == end || !restarts || *at.in++ != next_restart) return false;
  }
}

}  // namespace feedline::jpeg
