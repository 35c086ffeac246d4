// The Huffman codes of a DEFLATE block (RFC 1951), as tables that take two symbols to a look-up.
#pragma once

#include "runtime/bytes.h"

namespace feedline::png {

// What some bits of the stream stand for. Two entries are joined by adding them.
struct Entry {
  static constexpr uint32_t kSpecial = 1 << 6, kMatch = 1 << 7, kOneLiteral = 1 << 14;
  // The special ones: a code too long for its table, the block's end, and bits that mean nothing.
  static constexpr uint32_t kLong = kSpecial, kEnd = kSpecial | 1 << 16,
                            kInvalid = kSpecial | 1 << 17;

  // Bits 0-5: how many bits it takes. 8-13: how many of those are codes, and not extra bits.
  // 14-15: how many literals, which are in bits 16-31. A match's least length is in bits 24-31, so
  // one literal may come before it. A distance's least value is in bits 16-31.
  uint32_t word;

  bool is(uint32_t kind) const { return (word & kind) == kind; }
  uint32_t bits() const { return word & 63; }
  uint32_t literal_count() const { return word >> 14 & 3; }
  uint32_t value() const { return word >> 16; }
  // `stream` begins with this entry's bits.
  uint32_t extra(uint64_t stream) const {
    return (stream & ((uint64_t{1} << bits()) - 1)) >> (word >> 8 & 63);
  }
  uint32_t length(uint64_t stream) const { return 3 + (word >> 24) + extra(stream); }
  uint32_t distance(uint64_t stream) const { return value() + extra(stream); }
};

enum class Alphabet { kLiteralsAndLengths, kDistances, kCodeLengths };

class Code {
 public:
  static constexpr int kLongest = 15, kMostSymbols = 288, kMostTableBits = 12;

  // `lengths` has each symbol's bits. False unless zlib, too, takes them for a code.
  bool build(Alphabet alphabet, Bytes lengths, int table_bits);

  const Entry* table() const { return table_; }
  uint32_t mask() const { return (1u << table_bits_) - 1; }
  // For the bits at which the table has kLong.
  Entry find_long(uint64_t stream) const;

 private:
  void fill_table(bool with_pairs);

  int table_bits_ = 0;
  // For each length: its first code, where its symbols begin in the arrays below, and where its
  // literals end.
  int first_code_[kLongest + 2], first_[kLongest + 2], literals_end_[kLongest + 2];
  uint32_t entries_[kMostSymbols], reversed_codes_[kMostSymbols];
  Entry table_[1 << kMostTableBits];
};

}  // namespace feedline::png
