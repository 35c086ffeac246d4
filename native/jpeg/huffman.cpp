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

}  // namespace feedline::jpeg
