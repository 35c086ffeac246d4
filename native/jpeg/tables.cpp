#include "jpeg/tables.h"

#include <algorithm>

namespace feedline::jpeg {
namespace {

void build_coefficient_table(const Codebook& book, bool is_ac, CoefficientEntry* table) {
  constexpr int kIndexBits = CoefficientEntry::kIndexBits;
  CoefficientEntry* next = table;
  const auto fill = [&](int index_bits_left, CoefficientEntry entry) {
    const auto word = std::bit_cast<uint64_t>(entry);
    for (int i = 0; i < 1 << index_bits_left; ++i) std::memcpy(next + i, &word, sizeof word);
    next += 1 << index_bits_left;
  };
  book.for_each(kIndexBits, [&](int code, Symbol symbol) {
    const int spare = kIndexBits - symbol.length;
    if (symbol.bits() > CoefficientEntry::kMostBits || (symbol.size && !spare))
      return fill(spare, {});
    const bool last = is_ac && symbol.ends_block();
    const CoefficientEntry positive{.bits = static_cast<uint8_t>(symbol.bits()),
                                    .shift = static_cast<uint8_t>(64 - symbol.bits()),
                                    .bias = static_cast<int16_t>(-(code << symbol.size)),
                                    .step = static_cast<uint16_t>(last ? 1 : symbol.zeros + 1),
                                    .jump = static_cast<uint16_t>(last ? 63 : 0)};
    if (symbol.size == 0) return fill(spare, positive);
    CoefficientEntry negative = positive;
    negative.bias = static_cast<int16_t>(positive.bias - (1 << symbol.size) + 1);
    fill(spare - 1, negative);
    fill(spare - 1, positive);
  });
  std::fill(next, table + Tables::kEntries, CoefficientEntry{});
}

// The symbol that all entries in a part of a pair table begin with.
struct Lead {
  int bits, pattern, step, value;
};

// Leaves alone the entries whose second symbol does not fit.
void add_pairs(const Codebook& book, Lead lead, PairEntry* table) {
  const int index_bits = CoefficientEntry::kIndexBits - lead.bits;
  table += lead.pattern << index_bits;
  book.for_each(index_bits, [&](int code, Symbol symbol) {
    const int count = 1 << (index_bits - symbol.length), bits = lead.bits + symbol.bits();
    if (bits > CoefficientEntry::kMostBits || (symbol.size && count == 1)) return;
    const int step = symbol.ends_block() ? PairEntry::kEndOfBlock : symbol.zeros + 1;
    const auto fill = [&](int first, int end, int bias) {
      const auto word = std::bit_cast<uint64_t>(
          PairEntry{.bits = static_cast<uint8_t>(bits),
                    .shift = static_cast<uint8_t>(64 - bits),
                    .bias = static_cast<int16_t>(bias),
                    .step = static_cast<uint16_t>(lead.step + step),
                    .lead_step = static_cast<uint8_t>(std::max(lead.step, 1)),
                    .lead_value = static_cast<int8_t>(lead.value)});
      for (int i = first; i < end; ++i) std::memcpy(table + code * count + i, &word, sizeof word);
    };
    const int bias = -((lead.pattern << symbol.length | code) << symbol.size);
    fill(0, count / 2, bias - (1 << symbol.size) + 1);
    fill(count / 2, count, bias);
  });
}

void build_pair_table(const Codebook& book, PairEntry* table) {
  constexpr int kLongestLead = CoefficientEntry::kIndexBits - 2;
  std::fill_n(table, Tables::kEntries, PairEntry{});
  add_pairs(book, {}, table);
  book.for_each(kLongestLead, [&](int code, Symbol symbol) {
    const int bits = symbol.bits(), step = symbol.zeros + 1;
    if (!symbol.size || bits > kLongestLead || step > PairEntry::kLongestLeadStep) return;
    for (int pattern = code << symbol.size; pattern < (code + 1) << symbol.size; ++pattern) {
      const int value = symbol.value(static_cast<uint64_t>(pattern) << (64 - bits));
      add_pairs(book, {bits, pattern, step, value}, table);
    }
  });
}

// Builds the table for every index length up to the full one. An entry is its first symbol plus the
// entry, in a shorter table, for the bits that are left. Entries are added as 16-bit words.
void build_skip_table(const Codebook& book, SkipEntry* table) {
  constexpr int kIndexBits = SkipEntry::kIndexBits;
  const auto word_of = [](int bits, int advance) {
    return static_cast<uint16_t>(bits | advance << 8);
  };
  const uint16_t past_any_block = word_of(0, 64);
  uint16_t by_length[2 << kIndexBits];  // the table for n bits starts at 1 << n

  for (int length = 1; length <= kIndexBits; ++length) {
    uint16_t* next = by_length + (1 << length);
    book.for_each(length, [&](int, Symbol symbol) {
      const int count = 1 << (length - symbol.length), rest_bits = length - symbol.bits();
      const bool last = symbol.ends_block();
      const uint16_t first =
          word_of(symbol.bits(), last ? SkipEntry::kEndOfBlock : symbol.zeros + 1);
      if (last || rest_bits <= 0) {
        std::fill_n(next, count, first);
      } else {
        const int rest_count = 1 << rest_bits;
        const uint16_t* __restrict rest = by_length + rest_count;
        for (uint16_t* __restrict out = next; out < next + count; out += rest_count) {
          for (int i = 0; i < rest_count; ++i) {
            const uint16_t both = static_cast<uint16_t>(first + rest[i]);
            out[i] = both & past_any_block ? first : both;
          }
        }
      }
      next += count;
    });
    std::fill(next, by_length + (2 << length),
              length < kIndexBits ? 0 : word_of(0, SkipEntry::kTooLong));
  }
  std::memcpy(table, by_length + (1 << kIndexBits), sizeof(SkipEntry) << kIndexBits);
}

}  // namespace

Tables::Tables() {
  // Shifts are taken modulo 64.
  const CoefficientEntry parked{.bits = 64, .shift = 0, .bias = 0, .step = 0, .jump = kParkingJump};
  std::fill_n(coefficients + kParkingTable * kEntries, kEntries, parked);
}

void Tables::assign(const Header& header) {
  for (int i = 0; i < header.component_count; ++i) {
    const Component& component = header.components[i];
    if (i > 0 && component.dc_codes.data() == header.components[i - 1].dc_codes.data() &&
        component.ac_codes.data() == header.components[i - 1].ac_codes.data()) {
      set_of_component[i] = set_of_component[i - 1];
      continue;
    }
    set_of_component[i] = i;
    for (const bool is_ac : {false, true}) {
      const int book = 2 * i + is_ac;
      if (!books[book].assign(is_ac ? component.ac_codes : component.dc_codes)) continue;
      build_coefficient_table(books[book], is_ac, coefficients + book * kEntries);
      if (is_ac) skips_current_[i] = pairs_current_[i] = false;
    }
  }
}

void Tables::prepare_skipping(const Header& header) {
  for (int i = 0; i < header.component_count; ++i) {
    const int set = set_of_component[i];
    if (!skips_current_[set]) build_skip_table(books[2 * set + 1], skips[set]);
    skips_current_[set] = true;
  }
}

void Tables::prepare_pairs(const Header& header) {
  for (int i = 0; i < header.component_count; ++i) {
    const int set = set_of_component[i];
    if (!pairs_current_[set]) build_pair_table(books[2 * set + 1], pairs[set]);
    pairs_current_[set] = true;
  }
}

}  // namespace feedline::jpeg
