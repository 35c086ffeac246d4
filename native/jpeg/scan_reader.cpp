#include "jpeg/scan_reader.h"

#include <algorithm>

#include "jpeg/zigzag.h"

namespace feedline::jpeg {
namespace {

enum class Kind { kInterleavedDc, kDc, kAc, kAcRefinement };

// For each byte, the places of its set bits, one to a byte and the lowest first.
constexpr std::array<uint64_t, 256> kPlacesOfBits = [] {
  std::array<uint64_t, 256> places{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 7; bit >= 0; --bit) {
      if (byte >> bit & 1) places[byte] = places[byte] << 8 | bit;
    }
  }
  return places;
}();

// Writes up to 64 bytes, and returns how many of them count.
FEEDLINE_INLINE size_t list_set_bits(uint64_t mask, uint8_t* places) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  uint64_t counts = mask - (mask >> 1 & 0x55 * kEachByte);
  counts = (counts & 0x33 * kEachByte) + (counts >> 2 & 0x33 * kEachByte);
  const uint64_t sums = ((counts + (counts >> 4)) & 0x0f * kEachByte) * kEachByte;
#pragma GCC unroll 8
  for (int i = 0; i < 64; i += 8) {
    const uint64_t word = kPlacesOfBits[mask >> i & 255] + i * kEachByte;
    std::memcpy(places + (sums << 8 >> i & 255), &word, sizeof word);
  }
  return sums >> 56;
}

}  // namespace

// Works on a copy of the reader's place, which the compiler can keep in registers. The functions
// that read a block return false if it breaks the format, and take a null block if it is not
// wanted.
class RowLoop {
 public:
  template <Kind kKind>
  static FEEDLINE_INLINE Verdict read(ScanReader& reader, const McuRow& row) {
    RowLoop loop(reader, row);
    const bool regular =
        kKind == Kind::kInterleavedDc ? loop.read_mcus() : loop.read_blocks<kKind>();
    reader.place_ = loop.at_;
    if (regular) return Verdict::kRegular;
    return loop.at_.bits.position() + 16 > loop.at_.end ? Verdict::kCutShort : Verdict::kIrregular;
  }

 private:
  FEEDLINE_INLINE RowLoop(const ScanReader& reader, const McuRow& row)
      : reader_(reader),
        row_(row),
        table_(reader.tables_.data()),
        blocks_per_mcu_(reader.header_->blocks_per_mcu()),
        first_(reader.scan_->first),
        last_(reader.scan_->last),
        low_bit_(reader.scan_->low_bit),
        band_(~uint64_t{0} << first_ & ~uint64_t{0} >> (63 - last_)),
        at_(reader.place_) {}

  FEEDLINE_INLINE bool read_mcus() {
    const Scan& scan = *reader_.scan_;
    const int luma_blocks = reader_.header_->luma_blocks();
    for (int mcu = 0; mcu < reader_.units_across_; ++mcu) {
      begin_unit();
      for (int i = 0; i < scan.component_count; ++i) {
        const int component = scan.components[i];
        for (int block = component ? luma_blocks + component - 1 : 0;
             block < luma_blocks + component; ++block) {
          if (!read_dc(i, wanted_block(mcu, block))) return false;
        }
      }
      if (at_.bits.position() > at_.end) return false;
    }
    return true;
  }

  // A lone component is coded row by row, without the blocks that only fill up an MCU.
  template <Kind kKind>
  FEEDLINE_INLINE bool read_blocks() {
    const int component = reader_.scan_->components[0], count = reader_.units_across_;
    const int across = reader_.header_->components[component].across, paired = across - 1;
    const int down = reader_.unit_rows_per_mcu_;
    int first_block = component ? reader_.header_->luma_blocks() + component - 1 : 0;
    for (int y = row_.y * down; y < std::min((row_.y + 1) * down, reader_.units_down_); ++y) {
      for (int x = 0; x < count; ++x) {
        begin_unit();
        const int mcu = x >> paired, index = first_block + (x & paired);
        int16_t* block = wanted_block(mcu, index);
        uint64_t& nonzero = row_.nonzero[mcu * blocks_per_mcu_ + index];
        const bool regular =
            kKind == Kind::kDc ? read_dc(0, block)
            : kKind == Kind::kAc
                ? (block ? read_ac<true>(block, nonzero) : read_ac<false>(block, nonzero))
                : (block ? refine_ac<true>(block, nonzero) : refine_ac<false>(block, nonzero));
        if (!regular || at_.bits.position() > at_.end) return false;
      }
      first_block += across;
    }
    return true;
  }

  FEEDLINE_INLINE void begin_unit() {
    if (at_.units_left-- > 0) [[likely]]
      return;
    const Stream& stream = reader_.stream_;
    at_ = {.bits = {stream.data(), stream.interval_start(at_.next_interval)},
           .end = stream.interval_start(at_.next_interval + 1),
           .next_interval = at_.next_interval + 1,
           .units_left = reader_.interval_length_ - 1};
  }

  FEEDLINE_INLINE int16_t* wanted_block(int mcu, int index) const {
    const unsigned wanted = mcu - row_.first_wanted;
    if (wanted >= static_cast<unsigned>(row_.wanted_count)) return nullptr;
    return row_.blocks + 64 * (wanted * blocks_per_mcu_ + index);
  }

  FEEDLINE_INLINE bool read_dc(int member, int16_t* block) {
    at_.bits.refill();
    int value;
    if (reader_.scan_->refines) {
      value = static_cast<int>(at_.bits.take(1));
    } else {
      const Symbol symbol = table_[member].decode(at_.bits.window());
      value = at_.dc[member] += symbol.value(at_.bits.window());
      if (!symbol.length || value != static_cast<int16_t>(value)) return false;
      at_.bits.consume(symbol.bits());
    }
    if (block) block[0] = static_cast<int16_t>(block[0] | value << low_bit_);
    return true;
  }

  // In place of the end of one block, a symbol gives a number of blocks that end.
  FEEDLINE_INLINE void begin_empty_blocks(Symbol symbol) {
    at_.bits.consume(symbol.length);
    at_.empty_blocks = (1 << symbol.zeros) + static_cast<int>(at_.bits.take(symbol.zeros));
  }

  template <bool kWanted>
  FEEDLINE_INLINE bool read_ac(int16_t* block, uint64_t& nonzero) {
    uint64_t found = 0;
    for (size_t next = first_; !at_.empty_blocks;) {
      at_.bits.refill();
      const Symbol symbol = table_->decode(at_.bits.window());
      if (symbol.ends_block()) {
        if (!symbol.length) return false;
        begin_empty_blocks(symbol);
        break;
      }
      const size_t position = next + symbol.zeros;
      // A coefficient that overflowed could look like a zero to libjpeg's later scans.
      if (position > last_ || symbol.size + low_bit_ > 15) return false;
      found |= uint64_t{symbol.size != 0} << position;
      if constexpr (kWanted) {
        block[kUnzigzag[position]] =
            static_cast<int16_t>(symbol.value(at_.bits.window()) << low_bit_);
      }
      at_.bits.consume(symbol.bits());
      if (position == last_) {
        at_.empty_blocks = 1;
        break;
      }
      next = position + 1;
    }
    --at_.empty_blocks;
    nonzero |= found;
    return true;
  }

  // Appends `count` bits to `bits`. The window holds what one symbol has left of a refill.
  FEEDLINE_INLINE void take_corrections(size_t count, uint64_t& bits) {
    constexpr size_t kSurelyThere = BitReader::kRefilled - 30;
    if (count > kSurelyThere) [[unlikely]] {
      bits = bits << kSurelyThere | at_.bits.take(kSurelyThere);
      count -= kSurelyThere;
      at_.bits.refill();
    }
    bits = bits << count | at_.bits.take(count);
  }

  // A symbol passes over a number of zeros and may set the next one. Each other coefficient on the
  // way has a correction bit. With a list of the zeros, neither needs a loop over coefficients.
  template <bool kWanted>
  FEEDLINE_INLINE bool refine_ac(int16_t* block, uint64_t& nonzero) {
    const uint64_t known = nonzero & band_;
    uint64_t corrections = 0, ahead = known;
    if (at_.empty_blocks) {
      at_.bits.refill();
    } else {
      uint8_t zeros[64];
      const size_t zero_count = list_set_bits(known ^ band_, zeros);
      uint64_t found = 0;
      for (size_t next = first_, next_zero = 0;;) {
        at_.bits.refill();
        const Symbol symbol = table_->decode(at_.bits.window());
        if (symbol.ends_block()) {
          if (!symbol.length) return false;
          begin_empty_blocks(symbol);
          ahead = known >> next;
          break;
        }
        next_zero += symbol.zeros;
        if (next_zero >= zero_count || symbol.size > 1) return false;
        const size_t position = zeros[next_zero++];
        found |= static_cast<uint64_t>(symbol.size) << position;
        if constexpr (kWanted) {
          const int sign = static_cast<int>(at_.bits.window() << symbol.length >> 63) * 2 - 1;
          block[kUnzigzag[position]] = static_cast<int16_t>(sign * symbol.size << low_bit_);
        }
        at_.bits.consume(symbol.bits());
        take_corrections(position - (next + symbol.zeros), corrections);
        if (position == last_) {
          at_.empty_blocks = 1;
          ahead = 0;
          break;
        }
        next = position + 1;
      }
      nonzero |= found;
    }
    --at_.empty_blocks;
    take_corrections(std::popcount(ahead), corrections);
    if constexpr (kWanted) correct(block, known, corrections);
    return true;
  }

  FEEDLINE_INLINE void correct(int16_t* block, uint64_t known, uint64_t corrections) const {
    const int step = 1 << low_bit_;
    for (corrections = corrections << 1 << (63 - std::popcount(known)); known;
         corrections <<= 1, known &= known - 1) {
      int16_t& value = block[kUnzigzag[std::countr_zero(known)]];
      const int negative = value >> 15, growth = step & static_cast<int64_t>(corrections) >> 63;
      value = static_cast<int16_t>(value + (growth ^ negative) - negative);
    }
  }

  const ScanReader& reader_;
  const McuRow row_;
  const SymbolTable* const table_;
  const int blocks_per_mcu_;
  const size_t first_, last_;
  const int low_bit_;
  const uint64_t band_;
  ScanReader::Place at_;
};

namespace {

namespace portable {
template <Kind kKind>
Verdict read_row(ScanReader& reader, const McuRow& row) {
  return RowLoop::read<kKind>(reader, row);
}
}  // namespace portable

#if FEEDLINE_X86
namespace avx2 {  // for BMI2's shifts
template <Kind kKind>
FEEDLINE_AVX2 Verdict read_row(ScanReader& reader, const McuRow& row) {
  return RowLoop::read<kKind>(reader, row);
}
}  // namespace avx2
#endif

template <Kind kKind>
auto* fastest() {
  return FEEDLINE_DISPATCH(read_row<kKind>);
}

}  // namespace

Verdict ScanReader::open(const Header& header, const Scan& scan) {
  header_ = &header;
  scan_ = &scan;
  const bool lone_luma = scan.component_count == 1 && scan.components[0] == 0;
  units_across_ = divide_up(header.width, lone_luma ? 8 : header.mcu_width());
  units_down_ = divide_up(header.height, lone_luma ? 8 : header.mcu_height());
  unit_rows_per_mcu_ = lone_luma ? header.components[0].down : 1;
  const int units = units_across_ * units_down_;
  interval_length_ = scan.restart_interval ? scan.restart_interval : units;
  if (!stream_.load(scan)) return Verdict::kIrregular;
  if (const Verdict verdict = stream_.judge_intervals(divide_up(units, interval_length_));
      verdict != Verdict::kRegular) {
    return verdict;
  }
  // A DC value takes at least a bit. A small file that claims a huge picture must take no memory.
  if (scan.first == 0 && stream_.bit_count() < static_cast<uint32_t>(units))
    return Verdict::kCutShort;

  const bool has_codes = scan.first > 0 || !scan.refines;
  tables_.resize(has_codes ? scan.component_count : 0);
  for (size_t i = 0; i < tables_.size(); ++i) tables_[i].assign(scan.codes[i]);
  read_row_ = scan.component_count > 1 ? fastest<Kind::kInterleavedDc>()
              : scan.first == 0        ? fastest<Kind::kDc>()
              : scan.refines           ? fastest<Kind::kAcRefinement>()
                                       : fastest<Kind::kAc>();
  return Verdict::kRegular;
}

bool ScanReader::seek(int y, Mark mark) {
  if (mark.bit > stream_.bit_count()) return false;
  const int unit = y * unit_rows_per_mcu_ * units_across_;
  const int next_interval = divide_up(unit, interval_length_);
  place_ = {.bits = {stream_.data(), mark.bit},
            .end = stream_.interval_start(next_interval),
            .next_interval = next_interval,
            .units_left = next_interval * interval_length_ - unit,
            .empty_blocks = mark.dc[0],
            .dc = {mark.dc[0], mark.dc[1], mark.dc[2]}};
  return true;
}

Mark ScanReader::mark() const {
  const auto bit = static_cast<uint32_t>(place_.bits.position());
  if (scan_->first > 0) return {bit, {static_cast<int16_t>(place_.empty_blocks), 0, 0}};
  return {bit,
          {static_cast<int16_t>(place_.dc[0]), static_cast<int16_t>(place_.dc[1]),
           static_cast<int16_t>(place_.dc[2])}};
}

}  // namespace feedline::jpeg
