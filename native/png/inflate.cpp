#include "png/inflate.h"

#include <algorithm>

#include "pixels/vectorized.h"
#include "png/checksums.h"

namespace feedline::png {
namespace {

constexpr uint32_t kPiece = 16;
struct Piece {
  uint8_t bytes[kPiece];
};

FEEDLINE_INLINE void put(uint8_t* to, auto value) { std::memcpy(to, &value, sizeof value); }

// Writes up to 2 * kPiece bytes too many.
FEEDLINE_INLINE void copy_match(uint8_t* out, uint32_t distance, uint32_t length) {
  const uint8_t *from = out - distance, *const end = out + length;
  if (distance >= kPiece) {
    for (; out < end; out += kPiece, from += kPiece) put(out, load<Piece>(from));
  } else if (distance > 8) {
    for (; out < end; out += 8, from += 8) put(out, load<uint64_t>(from));
  } else {
    // A short period is repeated in a register, since loading what was just stored is slow.
    static constexpr uint8_t kWholePeriods[] = {0, 8, 8, 6, 8, 5, 6, 7, 8};
    static constexpr uint64_t kRepeat[] = {
        0, 0x0101010101010101, 0x0001000100010001, 0x1000001, 0x100000001, 1, 1, 1, 1};
    const uint64_t period = load<uint64_t>(from) & ~uint64_t{0} >> (64 - 8 * distance);
    const uint64_t periods = period * kRepeat[distance];
    for (const int step = kWholePeriods[distance]; out < end;) {
      for (int i = 0; i < 4; ++i, out += step) put(out, periods);
    }
  }
}

enum class Stop { kGoal, kEndOfBlock, kDamage };

// The symbols of one block.
struct Run {
  BitReader reader;
  const Code &literals, &distances;
  const uint8_t *stream_end, *begin, *goal;
  uint8_t* out;
  Stop stop = Stop::kDamage;
};

FEEDLINE_INLINE void decode_symbols(Run* run) {
  BitReader reader = run->reader;
  const Entry *const literals = run->literals.table(), *const distances = run->distances.table();
  const uint32_t literal_mask = run->literals.mask(), distance_mask = run->distances.mask();
  const uint8_t *const begin = run->begin, *const goal = run->goal;
  const uint8_t* const last = run->stream_end + 8;  // the reader is ahead of what it has given
  uint8_t* out = run->out;

  reader.refill();
  Entry entry = literals[reader.bits & literal_mask];
  const auto only_literals = [&] { return !(entry.word & (Entry::kSpecial | Entry::kMatch)); };
  const auto write_literals = [&] {
    put(out, static_cast<uint16_t>(entry.value()));
    out += entry.literal_count();
    reader.skip(entry);
  };
  // At most 48 bits are taken after a refill, so a look-up never has to wait for the next one.
  const auto look_up = [&] { entry = literals[reader.bits & literal_mask]; };
  const auto step = [&] { return write_literals(), look_up(), only_literals(); };

  Stop stop = Stop::kGoal;
  while (out < goal) {
    if (reader.next > last) return;
    reader.refill();
    if (only_literals()) {
      if (step() && step() && step()) {
        step();
        continue;
      }
      reader.refill();
    }
    if (entry.is(Entry::kSpecial)) [[unlikely]] {
      if (entry.word == Entry::kLong) entry = run->literals.find_long(reader.bits);
      if (entry.is(Entry::kInvalid)) return;
      if (entry.is(Entry::kEnd)) {
        reader.skip(entry);
        stop = Stop::kEndOfBlock;
        break;
      }
      if (only_literals()) {
        step();
        continue;
      }
    }
    const uint32_t length = entry.length(reader.bits);
    write_literals();
    Entry far = distances[reader.bits & distance_mask];
    if (far.is(Entry::kSpecial)) [[unlikely]] {
      if (far.word == Entry::kLong) far = run->distances.find_long(reader.bits);
      if (far.is(Entry::kSpecial)) return;
    }
    const uint32_t distance = far.distance(reader.bits);
    reader.skip(far);
    look_up();
    if (distance > out - begin) return;
    // One test for length <= distance and length <= kPiece: either alone is hard to foresee.
    if (static_cast<int32_t>((distance - length) | (kPiece - length)) >= 0) [[likely]] {
      put(out, load<Piece>(out - distance));
    } else {
      copy_match(out, distance, length);
    }
    out += length;
  }
  run->reader = reader, run->out = out, run->stop = stop;
}

}  // namespace

bool Inflater::start(Bytes stream) {
  state_ = State::kDamaged;
  if (stream.size() < 6) return false;
  const int header = load_big16(stream.data());
  // DEFLATE, a window of at most 32 KiB, and no preset dictionary.
  if ((header & 0x8F20) != 0x0800 || header % 31) return false;
  reader_ = {stream.data() + 2};
  end_ = stream.data() + stream.size();
  checksum_ = 1;
  state_ = State::kBetweenBlocks;
  return true;
}

uint8_t* Inflater::inflate(const uint8_t* begin, uint8_t* out, const uint8_t* goal) {
  const uint8_t* const first = out;
  while (out < goal && state_ < State::kAtChecksum) {
    state_ = state_ == State::kBetweenBlocks ? begin_block()
             : state_ == State::kStored      ? copy_stored(out, goal)
                                             : decode(begin, out, goal);
    if (reader_.position() > end_) state_ = State::kDamaged;
  }
  checksum_ = adler32({first, out}, checksum_);
  if (state_ == State::kAtChecksum) {
    const uint8_t* const stated = reader_.position();
    state_ = end_ - stated >= 4 && load_big32(stated) == checksum_ ? State::kDone : State::kDamaged;
  }
  return state_ == State::kDamaged ? nullptr : out;
}

Inflater::State Inflater::begin_block() {
  reader_.refill();
  is_last_block_ = reader_.take(1);
  switch (reader_.take(2)) {
    case 0: {
      const uint8_t* const sizes = reader_.position();
      reader_ = {sizes + 4};
      stored_left_ = load<uint16_t>(sizes);
      const bool agree = (stored_left_ ^ load<uint16_t>(sizes + 2)) == 0xFFFF;
      return agree && stored_left_ <= end_ - reader_.next ? State::kStored : State::kDamaged;
    }
    case 1:
      // Kept, or a file of empty blocks would cost a table for every ten bits.
      if (!has_fixed_codes_) {
        uint8_t lengths[288 + 32];
        for (int i = 0; i < 320; ++i) {
          lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < 288 ? 8 : 5;
        }
        has_fixed_codes_ = build_codes({lengths, 288}, {lengths + 288, 32});
      }
      return State::kCoded;
    case 2:
      has_fixed_codes_ = false;
      return read_codes() ? State::kCoded : State::kDamaged;
    default:
      return State::kDamaged;
  }
}

bool Inflater::read_codes() {
  static constexpr uint8_t kOrder[] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                       11, 4,  12, 3, 13, 2, 14, 1, 15};
  constexpr int kLongestRun = 138, kLongestCode = 7;
  BitReader reader = reader_;
  const uint32_t literal_count = 257 + reader.take(5), distance_count = 1 + reader.take(5);
  const uint32_t stated = 4 + reader.take(4), count = literal_count + distance_count;
  if (literal_count > 286 || distance_count > 30) return false;
  uint8_t code_lengths[std::size(kOrder)] = {};
  for (uint32_t i = 0; i < stated; ++i) {
    reader.refill();
    code_lengths[kOrder[i]] = reader.take(3);
  }
  Code& code = distances_;  // which is free until its own lengths are read
  if (!code.build(Alphabet::kCodeLengths, code_lengths, kLongestCode)) return false;

  uint8_t lengths[286 + 30 + kLongestRun];
  uint32_t done = 0;
  while (done < count) {
    if (reader.position() > end_) return false;
    reader.refill();
    const Entry entry = code.table()[reader.bits & code.mask()];
    reader.skip(entry);
    const uint32_t symbol = entry.value();
    if (symbol < 16) {
      lengths[done++] = symbol;
      continue;
    }
    if (symbol == 16 && done == 0) return false;
    const uint32_t run = symbol == 18 ? 11 + reader.take(7) : 3 + reader.take(symbol - 14);
    std::memset(lengths + done, symbol == 16 ? lengths[done - 1] : 0, run);
    done += run;
  }
  reader_ = reader;
  return done == count && lengths[256] &&
         build_codes({lengths, literal_count}, {lengths + literal_count, distance_count});
}

bool Inflater::build_codes(Bytes literal_lengths, Bytes distance_lengths) {
  // A large table does not earn its making in a short stream.
  const bool is_short = end_ - reader_.next < 8192;
  return literals_.build(Alphabet::kLiteralsAndLengths, literal_lengths, is_short ? 10 : 12) &&
         distances_.build(Alphabet::kDistances, distance_lengths, is_short ? 8 : 9);
}

Inflater::State Inflater::copy_stored(uint8_t*& out, const uint8_t* goal) {
  const ptrdiff_t count = std::min(stored_left_, goal - out);
  out = std::copy_n(reader_.next, count, out);
  reader_.next += count;
  return (stored_left_ -= count) ? State::kStored : after_block();
}

Inflater::State Inflater::decode(const uint8_t* begin, uint8_t*& out, const uint8_t* goal) {
  Run run{reader_, literals_, distances_, end_, begin, goal, out};
  pixels::vectorized<decode_symbols>(&run);
  reader_ = run.reader, out = run.out;
  if (run.stop == Stop::kDamage) return State::kDamaged;
  return run.stop == Stop::kGoal ? State::kCoded : after_block();
}

}  // namespace feedline::png
