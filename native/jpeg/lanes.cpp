#include "jpeg/lanes.h"

#include <algorithm>
#include <utility>

#include "jpeg/stream.h"

namespace feedline::jpeg {

// A piece stays within the stream's padding however wrong its bits are.
static_assert(Lanes::kMostBlocks * 64 * 4 + 64 <= Stream::kPadding);

struct LaneLoop {
  static constexpr int kSymbolsPerLoad = 57 / CoefficientEntry::kMostBits;

  // The lowest bit of a freshly loaded window is set. How far it has moved up tells how many bits
  // have been consumed, which saves counting them symbol by symbol.
  static FEEDLINE_INLINE uint64_t reload(Lanes& lanes, int lane, const uint8_t* stream,
                                         uint64_t window) {
    lanes.bits_[lane] += __builtin_ctzll(window);
    return peek(stream, lanes.bits_[lane]) | 1;
  }

  static FEEDLINE_INLINE void step(Lanes& lanes, int lane, const uint8_t* stream, uint64_t& window,
                                   size_t& position) {
    const size_t table = lanes.next_table_[position];
    const CoefficientEntry& entry =
        lanes.tables_.coefficients[table + (window >> (64 - CoefficientEntry::kIndexBits))];
    int16_t value;
    if (const size_t bits = entry.bits; __builtin_expect(bits != 0, 1)) {
      value = entry.value(window);
      window <<= bits & 63;
      position = (position + entry.step) | entry.jump;
    } else {
      window = reload(lanes, lane, stream, window);
      const size_t book = table / Tables::kEntries;
      const Symbol symbol = lanes.tables_.books[book].decode(window, 1);
      value = static_cast<int16_t>(symbol.value(window));
      position =
          book % 2 && symbol.ends_block() ? (position + 1) | 63 : position + symbol.zeros + 1;
      window = reload(lanes, lane, stream, window << symbol.bits());
    }
    lanes.coefficients_[lane][lanes.destination_[position]] = value;
  }

  template <size_t... kLane>
  static FEEDLINE_INLINE void run(Lanes& lanes, const uint8_t* stream,
                                  std::index_sequence<kLane...>) {
    uint64_t windows[] = {(void(kLane), uint64_t{1})...};
    size_t positions[] = {lanes.positions_[kLane]...};
    do {
      ((windows[kLane] = reload(lanes, kLane, stream, windows[kLane])), ...);
#pragma GCC unroll 4
      for (int i = 0; i < kSymbolsPerLoad; ++i) {
        (step(lanes, kLane, stream, windows[kLane], positions[kLane]), ...);
      }
    } while (((positions[kLane] < lanes.limits_[kLane]) && ...));
    ((lanes.bits_[kLane] += __builtin_ctzll(windows[kLane])), ...);
    ((lanes.positions_[kLane] = static_cast<uint32_t>(positions[kLane])), ...);
  }
};

namespace {

namespace portable {
void run_lanes(Lanes& lanes, const uint8_t* stream) {
  LaneLoop::run(lanes, stream, std::make_index_sequence<Lanes::kCount>());
}
}  // namespace portable

#if FEEDLINE_X86
namespace avx2 {  // for BMI2's shifts
FEEDLINE_AVX2 void run_lanes(Lanes& lanes, const uint8_t* stream) {
  LaneLoop::run(lanes, stream, std::make_index_sequence<Lanes::kCount>());
}
}  // namespace avx2
#endif

}  // namespace

Lanes::Lanes() {
  for (uint32_t position = 0; position < kPositions; ++position) {
    destination_[position] = static_cast<uint16_t>((position & ~63u) | kUnzigzag[position % 64]);
    next_table_[position] = Tables::kParkingTable * Tables::kEntries;
  }
}

void Lanes::assign(const Header& header) {
  tables_.assign(header);
  for (int lane = 0; lane < kCount; ++lane) park(lane);

  decltype(shape_) shape{header.blocks_per_mcu()};
  std::copy_n(tables_.set_of_component, header.component_count, shape.begin() + 1);
  if (shape == std::exchange(shape_, shape)) return;
  for (int block = 0; block < kMostBlocks; ++block) {
    const int set =
        tables_.set_of_component[header.component_of_block(block % header.blocks_per_mcu())];
    uint16_t* before_block = next_table_ + 64 * block + 63;
    before_block[0] = static_cast<uint16_t>(2 * set * Tables::kEntries);
    std::fill_n(before_block + 1, 63, before_block[0] + Tables::kEntries);
  }
}

int16_t* Lanes::start(int lane, uint32_t bit, int blocks) {
  bits_[lane] = bit;
  positions_[lane] = kEnd - 64 * blocks;
  limits_[lane] = kEnd;
  return coefficients_[lane] + positions_[lane] + 1;
}

void Lanes::park(int lane) {
  bits_[lane] = 0;
  positions_[lane] = kEnd;
  limits_[lane] = kPositions;
}

void Lanes::run(const uint8_t* stream) { FEEDLINE_DISPATCH(run_lanes)(*this, stream); }

}  // namespace feedline::jpeg
