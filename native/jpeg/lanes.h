// Decodes several pieces of one scan side by side.
//
// A Huffman stream is one long chain of dependent loads, and the end of each block is a branch that
// cannot be predicted. Here a symbol is decoded without branching, and the lanes take turns symbol
// by symbol, so that their chains overlap.
#pragma once

#include <array>

#include "jpeg/tables.h"
#include "jpeg/zigzag.h"

namespace feedline::jpeg {

class Lanes {
 public:
  static constexpr int kCount = 4;
  static constexpr int kMostBlocks = 48;  // in one piece; a multiple of every MCU's block count

  Lanes();

  // Takes the image's codes and MCU shape, and parks every lane.
  void assign(const Header& header);
  Tables& tables() { return tables_; }

  // Returns where the blocks will be, in coded order, with DC values as differences. They must be
  // zeroed again before the lane's next piece.
  int16_t* start(int lane, uint32_t bit, int blocks);
  void park(int lane);

  // Runs until some lane that is not parked has finished its piece.
  void run(const uint8_t* stream);

  bool finished(int lane) const { return positions_[lane] >= limits_[lane]; }
  uint32_t bit(int lane) const { return bits_[lane]; }

 private:
  friend struct LaneLoop;

  // A position is the index, in coded order, of the coefficient written last. Every piece ends at
  // kEnd, so that one pair of position tables serves all lanes and all lengths.
  static constexpr uint32_t kEnd = 64 * (kMostBlocks + 1) - 1;
  static constexpr uint32_t kPositions = kEnd + 1 + 64;
  static_assert((kEnd | Tables::kParkingJump) == kPositions - 1);

  // One object, so that the loop reaches all of it from one register.
  Tables tables_;
  alignas(64) int16_t coefficients_[kCount][kPositions] = {};
  uint16_t next_table_[kPositions];  // offset in Tables::coefficients
  uint16_t destination_[kPositions];
  uint32_t bits_[kCount], positions_[kCount], limits_[kCount];
  std::array<int, 1 + kMaxComponents> shape_{};  // what next_table_ was made for
};

}  // namespace feedline::jpeg
