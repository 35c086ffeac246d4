#include "jpeg/huffman.h"

#include <algorithm>

namespace feedline::jpeg {

bool Codebook::assign(Bytes definition) {
  if (std::ranges::equal(definition, definition_)) return false;
  definition_.assign(definition.begin(), definition.end());
  for (int length = 1, code = 0, index = 0; length <= 16; ++length, code <<= 1) {
    offsets_[length] = index - code;
    code += definition[length - 1];
    index += definition[length - 1];
    limits_[length] = static_cast<uint32_t>(code) << (16 - length);
  }
  return true;
}

void SymbolTable::assign(Bytes definition) {
  if (!book_.assign(definition)) return;
  Entry* next = entries_;
  book_.for_each(kIndexBits, [&](int, Symbol symbol) {
    const Entry entry{static_cast<uint8_t>(symbol.length), static_cast<uint8_t>(symbol.size),
                      static_cast<uint8_t>(symbol.zeros)};
    next = std::fill_n(next, 1 << (kIndexBits - symbol.length), entry);
  });
  std::fill(next, std::end(entries_), Entry{});
}

}  // namespace feedline::jpeg
