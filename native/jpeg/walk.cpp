#include "jpeg/walk.h"

#include <utility>

#include "jpeg/bit_reader.h"
#include "jpeg/lanes.h"

namespace feedline::jpeg {
namespace {

struct BlockTables {
  const CoefficientEntry* dc;
  const SkipEntry* skips;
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

FEEDLINE_INLINE bool skip_ac(BitReader& reader, const BlockTables& tables) {
  constexpr int kShift = 64 - SkipEntry::kIndexBits;
  for (size_t next = 1;;) {
    const SkipEntry* entry;
    while (true) {
      reader.refill();  // enough for two entries, or for one and any symbol
      entry = &tables.skips[reader.window() >> kShift];
      if ((next += entry->advance) >= 64) break;
      reader.consume(entry->bits);
      entry = &tables.skips[reader.window() >> kShift];
      if ((next += entry->advance) >= 64) break;
      reader.consume(entry->bits);
    }
    if (next - SkipEntry::kEndOfBlock < 64 || next == 64) {
      reader.consume(entry->bits);
      return true;
    }

    // The entry is for a long code, or runs on into the next block. Take a single symbol.
    next -= entry->advance;
    reader.refill();
    const CoefficientEntry one =
        tables.dc[Tables::kEntries + (reader.window() >> (64 - CoefficientEntry::kIndexBits))];
    if (one.bits) {
      reader.consume(one.bits);
      if (one.jump) return true;
      next += one.step;
    } else {
      const Symbol symbol = tables.books[1].decode(reader.window(), 1);
      reader.consume(symbol.bits());
      if (symbol.ends_block()) return symbol.length != 0;
      next += symbol.zeros + 1;
    }
    if (next >= 64) return next == 64;
  }
}

// Accepts exactly what skip_ac does. The block must hold zeros.
FEEDLINE_INLINE bool read_ac(BitReader& reader, const BlockTables& tables, int16_t* block) {
  const CoefficientEntry* table = tables.dc + Tables::kEntries;
  for (size_t position = 0;;) {
    reader.refill();
#pragma GCC unroll 4
    for (int i = 0; i < 56 / CoefficientEntry::kMostBits; ++i) {
      const CoefficientEntry& entry = table[reader.window() >> (64 - CoefficientEntry::kIndexBits)];
      int16_t value;
      if (const size_t bits = entry.bits) [[likely]] {
        value = entry.value(reader.window());
        reader.consume(bits);
        position = (position + entry.step) | entry.jump;
      } else {
        reader.refill();
        const Symbol symbol = tables.books[1].decode(reader.window(), 1);
        value = static_cast<int16_t>(symbol.value(reader.window()));
        reader.consume(symbol.bits());
        if (symbol.ends_block()) return symbol.length != 0;
        position += symbol.zeros + 1;
        reader.refill();
      }
      if (position >= 63) {
        block[63] = value;
        return position == 63;
      }
      block[kUnzigzag[position]] = value;
    }
  }
}

struct Skipping {
  FEEDLINE_INLINE bool finish_block(BitReader& reader, const BlockTables& tables, int16_t) {
    return skip_ac(reader, tables);
  }
  FEEDLINE_INLINE void finish_mcu() {}
};

// Collects a few MCUs of a row at a time, and reconstructs those that are wanted.
class Reconstructing {
 public:
  Reconstructing(const Header& header, Planes& planes)
      : planes_(planes),
        across_(header.mcus_across()),
        mcu_size_(64 * header.blocks_per_mcu()),
        most_mcus_(Lanes::kMostBlocks / header.blocks_per_mcu()) {}
  Reconstructing(const Reconstructing&) = delete;

  FEEDLINE_INLINE bool finish_block(BitReader& reader, const BlockTables& tables, int16_t dc) {
    int16_t* block = std::exchange(next_, next_ + 64);
    block[0] = dc;
    return read_ac(reader, tables, block);
  }

  FEEDLINE_INLINE void finish_mcu() {
    if (++count_ == most_mcus_ || x_ + count_ == across_) flush();
  }

 private:
  void flush() {
    const pixels::Rect& wanted = planes_.mcus();
    const int first = std::max(x_, wanted.x), last = std::min(x_ + count_, wanted.right());
    if (first < last && y_ >= wanted.y && y_ < wanted.bottom()) {
      planes_.reconstruct(blocks_ + mcu_size_ * (first - x_), first, y_, last - first);
    }
    std::fill(blocks_, next_, 0);
    next_ = blocks_;
    x_ = (x_ + count_) % across_;
    if (x_ == 0) ++y_;
    count_ = 0;
  }

  Planes& planes_;
  const int across_, mcu_size_, most_mcus_;
  int x_ = 0, y_ = 0, count_ = 0;
  alignas(64) int16_t blocks_[64 * Lanes::kMostBlocks] = {};
  int16_t* next_ = blocks_;
};

template <class Way>
FEEDLINE_INLINE Verdict walk_scan(const Header& header, const Stream& stream, const Tables& tables,
                                  int stride, Mark* marks, Way& way) {
  const int blocks = header.blocks_per_mcu(), mcus = header.mcu_count();
  BlockTables of_block[6];
  for (int block = 0; block < blocks; ++block) {
    const int component = header.component_of_block(block),
              set = tables.set_of_component[component];
    of_block[block] = {tables.coefficients + 2 * set * Tables::kEntries, tables.skips[set],
                       tables.books + 2 * set, component};
  }

  const int interval_length = header.restart_interval ? header.restart_interval : mcus;
  const size_t intervals = divide_up(mcus, interval_length);
  if (stream.interval_count() < intervals) return stream.judge_intervals(intervals);
  int until_mark = 0;
  for (size_t interval = 0; interval < intervals; ++interval) {
    const size_t end = stream.interval_start(interval + 1);
    BitReader reader(stream.data(), stream.interval_start(interval));
    int16_t dc[kMaxComponents] = {};
    for (int left = std::min<int>(interval_length, mcus - interval * interval_length); left--;) {
      if (until_mark-- == 0) {
        *marks++ = {static_cast<uint32_t>(reader.position()), {dc[0], dc[1], dc[2]}};
        until_mark = stride - 1;
      }
      for (int block = 0; block < blocks; ++block) {
        const BlockTables& own = of_block[block];
        if (!read_dc(reader, own, dc[own.component]) ||
            !way.finish_block(reader, own, dc[own.component])) [[unlikely]] {
          return reader.position() + 16 > end ? Verdict::kCutShort : Verdict::kIrregular;
        }
      }
      if (reader.position() > end) return Verdict::kCutShort;
      way.finish_mcu();
    }
  }
  return stream.judge_intervals(intervals);
}

namespace portable {
template <class Way>
Verdict run(const Header& header, const Stream& stream, const Tables& tables, int stride,
            Mark* marks, Way& way) {
  return walk_scan(header, stream, tables, stride, marks, way);
}
}  // namespace portable

#if FEEDLINE_X86
namespace avx2 {  // for BMI2's shifts
template <class Way>
FEEDLINE_AVX2 Verdict run(const Header& header, const Stream& stream, const Tables& tables,
                          int stride, Mark* marks, Way& way) {
  return walk_scan(header, stream, tables, stride, marks, way);
}
}  // namespace avx2
#endif

template <class Way>
Verdict walk_as(Way way, const Header& header, const Stream& stream, const Tables& tables,
                int stride, std::vector<Mark>& marks) {
  marks.resize(divide_up(header.mcu_count(), stride));
  return FEEDLINE_DISPATCH(run<Way>)(header, stream, tables, stride, marks.data(), way);
}

}  // namespace

Verdict walk(const Header& header, const Stream& stream, const Tables& tables, int stride,
             std::vector<Mark>& marks) {
  return walk_as(Skipping(), header, stream, tables, stride, marks);
}

Verdict walk_and_reconstruct(const Header& header, const Stream& stream, const Tables& tables,
                             int stride, std::vector<Mark>& marks, Planes& planes) {
  return walk_as(Reconstructing(header, planes), header, stream, tables, stride, marks);
}

}  // namespace feedline::jpeg
