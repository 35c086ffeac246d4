// Inflates a zlib stream piece by piece, so that its output stays in the cache.
#pragma once

#include "png/codes.h"

namespace feedline::png {

// The stream's next bits, the first of them lowest.
struct BitReader {
  const uint8_t* next = nullptr;
  uint64_t bits = 0;
  // Only its lowest six bits count, so that whole entries can be subtracted.
  uint32_t held = 0;

  // Afterwards 56 bits may be taken, and all 64 may be looked at.
  void refill() {
    bits |= load<uint64_t>(next) << (held & 63);
    next += ~held >> 3 & 7;
    held |= 56;
  }
  void skip(Entry entry) {
    bits >>= entry.bits();
    held -= entry.word;
  }
  uint32_t take(uint32_t count) {
    const uint32_t value = bits & ((1u << count) - 1);
    skip({count});
    return value;
  }
  // The first byte of which no bit was taken.
  const uint8_t* position() const { return next - (held >> 3 & 7); }
};

class Inflater {
 public:
  // How far it may read past its stream, and write past a goal; and how far back it may copy from.
  static constexpr size_t kReadSlack = 64, kWriteSlack = 320, kHistory = 32768;

  // False unless the stream begins with a zlib header.
  bool start(Bytes stream);

  // Writes from `out` on, until it has reached `goal` or the stream has ended, and returns the new
  // end. The last kHistory bytes of earlier output lie between `begin` and `out`. Null for damage.
  uint8_t* inflate(const uint8_t* begin, uint8_t* out, const uint8_t* goal);

  // Whether the stream has ended, with the right checksum.
  bool is_done() const { return state_ == State::kDone; }

 private:
  enum class State { kBetweenBlocks, kStored, kCoded, kAtChecksum, kDone, kDamaged };

  State begin_block();
  bool read_codes();
  bool build_codes(Bytes literal_lengths, Bytes distance_lengths);
  State copy_stored(uint8_t*& out, const uint8_t* goal);
  State decode(const uint8_t* begin, uint8_t*& out, const uint8_t* goal);
  State after_block() const { return is_last_block_ ? State::kAtChecksum : State::kBetweenBlocks; }

  State state_ = State::kDamaged;
  BitReader reader_;
  const uint8_t* end_ = nullptr;
  bool is_last_block_ = false, has_fixed_codes_ = false;
  ptrdiff_t stored_left_ = 0;
  uint32_t checksum_ = 1;
  Code literals_, distances_;
};

}  // namespace feedline::png
