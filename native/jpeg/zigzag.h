// The order in which a block's coefficients are coded.
#pragma once

#include <array>
#include <cstdint>

namespace feedline::jpeg {

// For each position in the coded order, the coefficient's index in its block, row by row.
inline constexpr std::array<uint8_t, 64> kUnzigzag = [] {
  std::array<uint8_t, 64> order{};
  for (int diagonal = 0, next = 0; diagonal < 15; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 ? i : diagonal - i, column = diagonal - row;
      if (row < 8 && column < 8) order[next++] = static_cast<uint8_t>(8 * row + column);
    }
  }
  return order;
}();

}  // namespace feedline::jpeg
