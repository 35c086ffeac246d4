// Look-up tables for one image's Huffman codes. They are kept while the next image has the same
// codes.
#pragma once

#include "jpeg/header.h"
#include "jpeg/huffman.h"

namespace feedline::jpeg {

// Decodes one coefficient without a branch. The index takes in the first magnitude bit, which is
// the sign, so the value is the symbol's bits as one number, plus a constant.
struct CoefficientEntry {
  static constexpr int kIndexBits = 10;
  static constexpr int kMostBits = 14;  // so that four symbols fit in one load of 57 bits

  uint8_t bits;   // 0 if the symbol is too long for the table
  uint8_t shift;  // 64 - bits
  int16_t bias;
  // The coefficient's position is (previous + step) | jump. The end of a block is a zero at its
  // last position.
  uint16_t step, jump;

  FEEDLINE_INLINE int16_t value(uint64_t window) const {
    return static_cast<int16_t>((window >> (shift & 63)) + bias);
  }
};

// Like a CoefficientEntry for an AC symbol, with a short symbol before it where there is one. That
// lead lies in the index whole, and so has its value in the entry.
struct PairEntry {
  static constexpr int kLongestLeadStep = 4;
  static constexpr int kEndOfBlock = 128;

  uint8_t bits, shift;
  int16_t bias;
  uint16_t step;  // of both symbols; the end of a block counts as kEndOfBlock
  // Without a lead, this is a zero at the next position.
  uint8_t lead_step;
  int8_t lead_value;

  FEEDLINE_INLINE int16_t value(uint64_t window) const {
    return static_cast<int16_t>((window >> (shift & 63)) + bias);
  }
};

// Passes over as many AC symbols as begin within the index, without their values.
struct SkipEntry {
  static constexpr int kIndexBits = 11;
  static constexpr int kEndOfBlock = 128;
  static constexpr int kTooLong = 255;

  uint8_t bits;
  uint8_t advance;  // coefficients passed (under 64) plus kEndOfBlock; or kTooLong
};

struct Tables {
  // Book 2 * set holds the DC codes of a set, and the next its AC codes.
  static constexpr int kBooks = 2 * kMaxComponents;
  static constexpr int kEntries = 1 << CoefficientEntry::kIndexBits;
  // One more table, whose entries consume nothing, holds a decoder that has finished its work.
  static constexpr int kParkingTable = kBooks;
  static constexpr int kParkingJump = 64;

  Tables();
  void assign(const Header& header);
  // Only a walk needs these tables.
  void prepare_skipping(const Header& header);
  void prepare_pairs(const Header& header);

  alignas(64) CoefficientEntry coefficients[(kBooks + 1) * kEntries];
  alignas(64) SkipEntry skips[kMaxComponents][1 << SkipEntry::kIndexBits];
  alignas(64) PairEntry pairs[kMaxComponents][kEntries];
  Codebook books[kBooks];
  int set_of_component[kMaxComponents];

 private:
  bool skips_current_[kMaxComponents] = {}, pairs_current_[kMaxComponents] = {};
};

}  // namespace feedline::jpeg
