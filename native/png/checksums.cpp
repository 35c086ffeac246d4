#include "png/checksums.h"

#include <array>

#include "pixels/vectorized.h"

namespace feedline::png {
namespace {

// Table k has the remainder of each byte with k zero bytes after it.
constexpr auto kRemainders = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t value = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) value = value >> 1 ^ (value & 1 ? 0xEDB88320 : 0);
      table[byte] = value;
    }
  }
  return tables;
}();

// Sums by column first: 16 bits hold the sum of running sums of up to 22 bytes.
FEEDLINE_INLINE void adler32_loop(Bytes bytes, uint32_t* checksum) {
  constexpr uint32_t kModulus = 65521, kColumns = 64, kRows = 22, kBlock = kColumns * kRows;
  uint32_t sum = *checksum & 0xFFFF, sum_of_sums = *checksum >> 16;
  for (; bytes.size() >= kBlock; bytes = bytes.subspan(kBlock)) {
    uint16_t sums[kColumns] = {}, earlier[kColumns] = {};
    for (const uint8_t* row = bytes.data(); row < bytes.data() + kBlock; row += kColumns) {
      for (uint32_t x = 0; x < kColumns; ++x) earlier[x] += sums[x], sums[x] += row[x];
    }
    sum_of_sums += sum * kBlock;
    for (uint32_t x = 0; x < kColumns; ++x) {
      sum += sums[x];
      sum_of_sums += earlier[x] * kColumns + sums[x] * (kColumns - x);
    }
    sum %= kModulus, sum_of_sums %= kModulus;
  }
  const uint32_t rest = bytes.size();
  sum_of_sums += sum * rest;
  for (uint32_t i = 0; i < rest; ++i) sum += bytes[i], sum_of_sums += bytes[i] * (rest - i);
  *checksum = sum_of_sums % kModulus << 16 | sum % kModulus;
}

}  // namespace

uint32_t crc32(Bytes bytes) {
  uint32_t remainder = ~0u;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const uint64_t word = load<uint64_t>(bytes.data()) ^ remainder;
    remainder = 0;
    for (int i = 0; i < 8; ++i) remainder ^= kRemainders[7 - i][word >> 8 * i & 255];
  }
  for (const uint8_t byte : bytes)
    remainder = remainder >> 8 ^ kRemainders[0][(remainder ^ byte) & 255];
  return ~remainder;
}

uint32_t adler32(Bytes bytes, uint32_t before) {
  pixels::vectorized<adler32_loop>(bytes, &before);
  return before;
}

}  // namespace feedline::png
