// Huffman codes as the file defines them. The fast look-up tables are built from these.
#pragma once

#include <vector>

#include "runtime/bytes.h"
#include "runtime/cpu.h"

namespace feedline::jpeg {

// A code, then `size` bits of magnitude, after `zeros` coefficients that are zero.
struct Symbol {
  int length;  // of the code; 0 if the bits are no code
  int size, zeros;

  int bits() const { return length + size; }
  // Of an AC symbol. Sixteen zeros are the only other symbol without a magnitude.
  bool ends_block() const { return size == 0 && zeros != 15; }

  // `window` starts with the symbol's code.
  int value(uint64_t window) const {
    // A negative value starts with a zero bit, and has its magnitude's bits inverted.
    const uint64_t bits = window << length;
    const int64_t negative = static_cast<int64_t>(~bits) >> 63;
    const auto magnitude = static_cast<int64_t>((bits ^ negative) >> 1 >> (63 - size));
    return static_cast<int>((magnitude ^ negative) - negative);
  }
};

class Codebook {
 public:
  // `definition` is a table that parse_header has checked. False if the book holds it already.
  bool assign(Bytes definition);

  // Decodes the code at the top of `window`, which is known to have at least `shortest` bits.
  FEEDLINE_INLINE Symbol decode(uint64_t window, int shortest) const {
    const uint32_t top = static_cast<uint32_t>(window >> 48);
    int length = shortest;
    for (int n = shortest; n <= 16; ++n) length += top >= limits_[n];
    if (length > 16) return {0, 0, 0};
    return symbol(length, offsets_[length] + (top >> (16 - length)));
  }

  // Calls visit(code, symbol) for the codes of at most `longest` bits, in rising order.
  template <class Visit>
  void for_each(int longest, Visit visit) const {
    for (int length = 1, code = 0, index = 0; length <= longest; ++length, code <<= 1) {
      for (int i = 0; i < definition_[length - 1]; ++i) visit(code++, symbol(length, index++));
    }
  }

 private:
  Symbol symbol(int length, int index) const {
    const int byte = definition_[16 + index];
    return {length, byte & 15, byte >> 4};
  }

  std::vector<uint8_t> definition_;
  uint32_t limits_[17];  // the first 16-bit window whose code is longer than the index
  int offsets_[17];      // from a code of that length to its symbol's index
};

// Decodes whole symbols, the common ones with one look-up.
class SymbolTable {
 public:
  void assign(Bytes definition);

  FEEDLINE_INLINE Symbol decode(uint64_t window) const {
    const Entry& entry = entries_[window >> (64 - kIndexBits)];
    if (entry.length) [[likely]]
      return {entry.length, entry.size, entry.zeros};
    return book_.decode(window, kIndexBits + 1);
  }

 private:
  static constexpr int kIndexBits = 9;
  struct alignas(4) Entry {
    uint8_t length, size, zeros;
  };

  Entry entries_[1 << kIndexBits];
  Codebook book_;
};

}  // namespace feedline::jpeg
