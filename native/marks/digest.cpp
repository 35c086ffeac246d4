#include "marks/digest.h"

#include <algorithm>

namespace feedline::marks {
namespace {

constexpr int kLanes = 4;
constexpr size_t kStripe = 16 * kLanes;

// The first fractional digits of pi, made odd.
constexpr uint64_t kConstants[2 * kLanes] = {
    0x243f6a8885a308d3, 0x13198a2e03707345, 0xa4093822299f31d1, 0x082efa98ec4e6c89,
    0x452821e638d01377, 0xbe5466cf34e90c6d, 0xc0ac29b7c97c50dd, 0x3f84d5b5b5470917};

uint64_t fold(uint64_t a, uint64_t b) {
  const unsigned __int128 product = static_cast<unsigned __int128>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

}  // namespace

Digest digest(Bytes bytes, uint64_t seed) {
  uint64_t lanes[kLanes];
  for (int i = 0; i < kLanes; ++i)
    lanes[i] =
        kConstants[kLanes + i] + fold(seed ^ kConstants[i], bytes.size() ^ kConstants[kLanes + i]);
  const auto absorb = [&](const uint8_t* stripe) {
    for (int i = 0; i < kLanes; ++i) {
      // Adding the old state keeps it even where the product is zero.
      lanes[i] += fold(load<uint64_t>(stripe + 16 * i) ^ kConstants[i],
                       load<uint64_t>(stripe + 16 * i + 8) ^ lanes[i]);
    }
  };
  for (; bytes.size() >= kStripe; bytes = bytes.subspan(kStripe)) absorb(bytes.data());
  uint8_t last[kStripe] = {};
  std::ranges::copy(bytes, last);
  absorb(last);

  Digest result;
  for (int i = 0; i < kLanes; ++i) {
    result.first = fold(result.first + lanes[i], kConstants[i]);
    result.second = fold(result.second ^ lanes[i], kConstants[kLanes + i]);
  }
  return result;
}

}  // namespace feedline::marks
