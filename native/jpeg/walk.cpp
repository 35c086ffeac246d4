#include "jpeg/walk.h"

#include <algorithm>

#include "jpeg/bit_reader.h"
#include "jpeg/zigzag.h"

namespace feedline::jpeg {
namespace {

struct BlockTables {
  const CoefficientEntry* dc;
  const SkipEntry* skips;
  const PairEntry* pairs;
  const Codebook* books;  // DC, then AC
  int component;
};

FEEDLINE_INLINE bool read_dc(BitReader& reader, const BlockTables& tables, int16_t& dc) {
  reader.refill();
  const CoefficientEntry entry = tables.dc[reader.window() >> (64 - CoefficientEntry::kIndexBits)];
  if (entry.bits) [[likely]] {
    dc = static_cast<int16_t>(dc + entry.value(reader.window()));
    reader.consume(entry.bits);
    return true;
  }
  const Symbol symbol = tables.books[0].decode(reader.window(), 1);
  dc = static_cast<int16_t>(dc + symbol.value(reader.window()));
  reader.consume(symbol.bits());
  return symbol.length != 0;
}

// Reads one AC symbol, and moves `position` to its coefficient or past PairEntry::kEndOfBlock.
// False if the bits are no code.
FEEDLINE_INLINE bool read_symbol(BitReader& reader, const BlockTables& tables, size_t& position,
                                 int16_t& value) {
  reader.refill();
  const CoefficientEntry& entry =
      tables.dc[Tables::kEntries + (reader.window() >> (64 - CoefficientEntry::kIndexBits))];
  if (entry.bits) {
    value = entry.value(reader.window());
    reader.consume(entry.bits);
    position += entry.jump ? PairEntry::kEndOfBlock : entry.step;
    return true;
  }
  const Symbol symbol = tables.books[1].decode(reader.window(), 1);
  value = static_cast<int16_t>(symbol.value(reader.window()));
  reader.consume(symbol.bits());
  position += symbol.ends_block() ? PairEntry::kEndOfBlock : symbol.zeros + 1;
  return symbol.length != 0;
}

FEEDLINE_INLINE bool skip_ac(BitReader& reader, const BlockTables& tables) {
  constexpr int kShift = 64 - SkipEntry::kIndexBits;
  for (size_t position = 0;;) {
    const SkipEntry* entry;
    while (true) {
      reader.refill();  // enough for two entries
      entry = &tables.skips[reader.window() >> kShift];
      if ((position += entry->advance) >= 63) break;
      reader.consume(entry->bits);
      entry = &tables.skips[reader.window() >> kShift];
      if ((position += entry->advance) >= 63) break;
      reader.consume(entry->bits);
    }
    if (position - SkipEntry::kEndOfBlock < 63 || position == 63) {
      reader.consume(entry->bits);
      return true;
    }

    // The entry is for a long code, or runs on into the next block. Take a single symbol.
    position -= entry->advance;
    int16_t unused;
    if (!read_symbol(reader, tables, position, unused)) return false;
    if (position >= 63) return position == 63 || position >= PairEntry::kEndOfBlock;
  }
}

// Where the coefficient at a position goes. Past the block's end only zeros or faults are written.
constexpr auto kDestinations = [] {
  std::array<uint8_t, 2 * PairEntry::kEndOfBlock> destinations;
  destinations.fill(63);
  std::ranges::copy(kUnzigzag, destinations.begin());
  return destinations;
}();

// Accepts exactly what skip_ac does. The block must hold zeros.
FEEDLINE_INLINE bool read_ac(BitReader& reader, const BlockTables& tables, int16_t* block) {
  // A block whose last coefficient is not zero has no symbol to end it, so a lead must not reach
  // it.
  constexpr size_t kPairsBelow = 63 - PairEntry::kLongestLeadStep;
  size_t position = 0;
  const auto read_pair = [&]() __attribute__((always_inline)) {
    const PairEntry& entry = tables.pairs[reader.window() >> (64 - CoefficientEntry::kIndexBits)];
    const size_t bits = entry.bits;
    if (__builtin_expect(!bits, 0)) return false;
    const int16_t value = entry.value(reader.window());
    reader.consume(bits);
    block[kDestinations[position + entry.lead_step]] = entry.lead_value;
    position += entry.step;
    block[kDestinations[position]] = value;
    return position < kPairsBelow;
  };
  while (true) {
    if (position < kPairsBelow) {
      static_assert(4 * CoefficientEntry::kMostBits <= BitReader::kRefilled);
      do {
        reader.refill();
      } while (read_pair() && read_pair() && read_pair() && read_pair());
    }
    if (position >= 63) return position == 63 || position >= PairEntry::kEndOfBlock;
    int16_t value;
    if (!read_symbol(reader, tables, position, value)) return false;
    block[kDestinations[position]] = value;
  }
}

// Takes the MCUs of a scan in order. It reconstructs those that are wanted, and skips the others.
class Walk {
 public:
  Walk(const Header& header, const Stream& stream, const Tables& tables, int stride, Mark* marks,
       Planes* planes)
      : stream_(stream),
        planes_(planes),
        wanted_(planes ? planes->mcus() : pixels::Rect{}),
        across_(header.mcus_across()),
        mcu_count_(header.mcu_count()),
        blocks_per_mcu_(header.blocks_per_mcu()),
        interval_length_(header.restart_interval ? header.restart_interval : mcu_count_),
        stride_(stride),
        marks_(marks) {
    for (int block = 0; block < blocks_per_mcu_; ++block) {
      const int component = header.component_of_block(block),
                set = tables.set_of_component[component];
      of_block_[block] = {tables.coefficients + 2 * set * Tables::kEntries, tables.skips[set],
                          tables.pairs[set], tables.books + 2 * set, component};
    }
  }

  // One of the two kinds of take_mcus, compiled for this processor.
  using Take = Verdict (*)(Walk&, int count);

  Verdict run(Take skip_mcus, Take read_mcus) {
    const size_t intervals = divide_up(mcu_count_, interval_length_);
    if (stream_.interval_count() < intervals) return stream_.judge_intervals(intervals);
    for (int mcu = 0, count; mcu < mcu_count_; mcu += count) {
      const int interval = mcu / interval_length_, x = mcu % across_, y = mcu / across_;
      if (mcu % interval_length_ == 0) {
        reader_ = {stream_.data(), stream_.interval_start(interval)};
        end_ = stream_.interval_start(interval + 1);
        dc_ = {};
      }
      count = std::min(across_ - x, interval_length_ - mcu % interval_length_);
      const bool row_wanted = y >= wanted_.y && y < wanted_.bottom() && x < wanted_.right();
      if (row_wanted && x >= wanted_.x) {
        count = std::min({count, wanted_.right() - x, kMostBlocks / blocks_per_mcu_});
        std::fill_n(blocks_, 64 * blocks_per_mcu_ * count, 0);
        if (const Verdict verdict = read_mcus(*this, count); verdict != Verdict::kRegular)
          return verdict;
        planes_->reconstruct(blocks_, x, y, count);
      } else {
        if (row_wanted) count = std::min(count, wanted_.x - x);
        if (const Verdict verdict = skip_mcus(*this, count); verdict != Verdict::kRegular)
          return verdict;
      }
    }
    return stream_.judge_intervals(intervals);
  }

  template <bool kWanted>
  FEEDLINE_INLINE Verdict take_mcus(int count) {
    BitReader reader = reader_;
    int16_t* block = blocks_;
    while (count--) {
      if (until_mark_-- == 0) {
        *marks_++ = {static_cast<uint32_t>(reader.position()), {dc_[0], dc_[1], dc_[2]}};
        until_mark_ = stride_ - 1;
      }
      for (const BlockTables& tables : std::span(of_block_, blocks_per_mcu_)) {
        int16_t& dc = dc_[tables.component];
        bool regular = read_dc(reader, tables, dc);
        if constexpr (kWanted) {
          block[0] = dc;
          regular = regular && read_ac(reader, tables, block);
          block += 64;
        } else {
          regular = regular && skip_ac(reader, tables);
        }
        if (!regular) [[unlikely]]
          return reader.position() + 16 > end_ ? Verdict::kCutShort : Verdict::kIrregular;
      }
      if (reader.position() > end_) return Verdict::kCutShort;
    }
    reader_ = reader;
    return Verdict::kRegular;
  }

 private:
  static constexpr int kMostBlocks = 48;  // that are reconstructed at a time

  const Stream& stream_;
  Planes* const planes_;
  const pixels::Rect wanted_;
  const int across_, mcu_count_, blocks_per_mcu_, interval_length_, stride_;
  BlockTables of_block_[6];

  BitReader reader_;
  size_t end_ = 0;  // of the restart interval, in bits
  std::array<int16_t, kMaxComponents> dc_{};
  Mark* marks_;
  int until_mark_ = 0;
  alignas(64) int16_t blocks_[64 * kMostBlocks];
};

namespace portable {
template <bool kWanted>
Verdict take_mcus(Walk& walk, int count) {
  return walk.take_mcus<kWanted>(count);
}
}  // namespace portable

#if FEEDLINE_X86
namespace avx2 {  // for BMI2's shifts
template <bool kWanted>
FEEDLINE_AVX2 Verdict take_mcus(Walk& walk, int count) {
  return walk.take_mcus<kWanted>(count);
}
}  // namespace avx2
#endif

template <bool kWanted>
Walk::Take fastest() {
  return FEEDLINE_DISPATCH(take_mcus<kWanted>);
}

}  // namespace

Verdict walk(const Header& header, const Stream& stream, Tables& tables, int stride,
             std::vector<Mark>& marks, Planes* planes) {
  const bool all_wanted =
      planes && planes->mcus().width * planes->mcus().height == header.mcu_count();
  if (planes) tables.prepare_pairs(header);
  if (!all_wanted) tables.prepare_skipping(header);
  marks.resize(divide_up(header.mcu_count(), stride));
  return Walk(header, stream, tables, stride, marks.data(), planes)
      .run(fastest<false>(), fastest<true>());
}

}  // namespace feedline::jpeg
