#include "png/codes.h"

#include <algorithm>
#include <array>

namespace feedline::png {
namespace {

using Meanings = std::array<uint32_t, Code::kMostSymbols>;

// Each symbol's entry, without the bits of its code.
constexpr Meanings meanings_of(Alphabet alphabet) {
  Meanings meanings{};
  meanings.fill(Entry::kInvalid);
  if (alphabet == Alphabet::kDistances) {
    for (uint32_t symbol = 0, least = 1; symbol < 30; ++symbol) {
      const uint32_t extra_bits = symbol < 2 ? 0 : symbol / 2 - 1;
      meanings[symbol] = least << 16 | extra_bits;
      least += 1 << extra_bits;
    }
    return meanings;
  }
  for (uint32_t symbol = 0; symbol < 256; ++symbol) {
    meanings[symbol] = symbol << 16 | Entry::kOneLiteral;
  }
  meanings[256] = Entry::kEnd;
  for (uint32_t step = 0, least = 0; step < 28; ++step) {
    const uint32_t extra_bits = step < 4 ? 0 : step / 4 - 1;
    meanings[257 + step] = least << 24 | Entry::kMatch | extra_bits;
    least += 1 << extra_bits;
  }
  meanings[285] = 255u << 24 | Entry::kMatch;
  return meanings;
}

constexpr Meanings kLiteralMeanings = meanings_of(Alphabet::kLiteralsAndLengths),
                   kDistanceMeanings = meanings_of(Alphabet::kDistances);

constexpr auto kReversedBytes = [] {
  std::array<uint8_t, 256> reversed{};
  for (int byte = 1; byte < 256; ++byte) reversed[byte] = reversed[byte / 2] / 2 | (byte & 1) << 7;
  return reversed;
}();

// The lowest `count` bits in the other order, since codes are stored with their highest bit first.
uint32_t reversed(uint64_t bits, int count) {
  return (kReversedBytes[bits & 255] << 8 | kReversedBytes[bits >> 8 & 255]) >> (16 - count);
}

}  // namespace

bool Code::build(Alphabet alphabet, Bytes lengths, int table_bits) {
  const bool has_literals = alphabet == Alphabet::kLiteralsAndLengths;
  const size_t literals = has_literals ? 256 : 0;
  int counts[kLongest + 2] = {};
  for (const uint8_t length : lengths.first(literals)) ++counts[length];
  std::ranges::copy(counts, literals_end_);
  for (const uint8_t length : lengths.subspan(literals)) ++counts[length];

  int next[kLongest + 2];
  first_[1] = first_code_[1] = 0;
  for (int length = 1; length <= kLongest; ++length) {
    literals_end_[length] += next[length] = first_[length];
    first_[length + 1] = first_[length] + counts[length];
    first_code_[length + 1] = 2 * (first_code_[length] + counts[length]);
  }
  const int used = next[0] = first_[kLongest + 1];
  const bool is_complete = first_code_[kLongest + 1] == 2 << kLongest;
  // A block with one distance, or with none, need not use up its codes.
  const bool is_excused = alphabet == Alphabet::kDistances && used == counts[1] && used <= 1;
  if (!is_complete && !is_excused) return false;

  const Meanings& meanings =
      alphabet == Alphabet::kDistances ? kDistanceMeanings : kLiteralMeanings;
  for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
    const int length = lengths[symbol];
    entries_[next[length]++] = meanings[symbol] + length + (length << 8);
  }
  table_bits_ = table_bits;
  fill_table(has_literals);
  return true;
}

// The table for one more bit is twice the last, and the codes and pairs of just that length.
void Code::fill_table(bool with_pairs) {
  table_[0] = {Entry::kLong};
  for (int bits = 1; bits <= table_bits_; ++bits) {
    std::copy_n(table_, 1 << (bits - 1), table_ + (1 << (bits - 1)));
    for (int at = first_[bits], code = first_code_[bits]; at < first_[bits + 1]; ++at, ++code) {
      table_[reversed_codes_[at] = reversed(code, bits)] = {entries_[at]};
    }
    for (int lead = 1; with_pairs && lead < bits; ++lead) {
      const int begin = first_[lead], end = literals_end_[lead], rest = bits - lead;
      for (int second = first_[rest]; begin < end && second < first_[rest + 1]; ++second) {
        uint32_t word = entries_[second];
        if (word & Entry::kSpecial) continue;
        if (word & Entry::kOneLiteral) word = (word & 0xFFFF) | word >> 16 << 24;
        Entry* const after = table_ + (reversed_codes_[second] << lead);
        for (int at = begin; at < end; ++at) after[reversed_codes_[at]] = {entries_[at] + word};
      }
    }
  }
}

Entry Code::find_long(uint64_t stream) const {
  const int ahead = reversed(stream, kLongest);
  for (int length = table_bits_ + 1; length <= kLongest; ++length) {
    const int at = first_[length] + (ahead >> (kLongest - length)) - first_code_[length];
    if (at < first_[length + 1]) return {entries_[at]};
  }
  return {Entry::kInvalid};
}

}  // namespace feedline::png
