#include "records/crc32c.h"

#include <array>

#include "simd/simd.h"

namespace feedline::records {
namespace {

constexpr uint32_t kPolynomial = 0x82F63B78;

// kTables[n][b] is the remainder of byte b followed by n zero bytes.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? kPolynomial : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

namespace portable {
uint32_t add_words(uint32_t crc, Bytes words) {
  for (size_t at = 0; at < words.size(); at += 8) {
    const uint64_t word = load<uint64_t>(&words[at]) ^ crc;
    crc = 0;
    for (int byte = 0; byte < 8; ++byte) crc ^= kTables[7 - byte][word >> 8 * byte & 0xFF];
  }
  return crc;
}
}  // namespace portable

#define FEEDLINE_KERNELS "records/crc32c_simd.h"
#include "simd/each_path.h"

}  // namespace

uint32_t crc32c(Bytes bytes) {
  const size_t whole = bytes.size() / 8 * 8;
  uint32_t crc = FEEDLINE_SIMD(add_words)(~0u, bytes.first(whole));
  for (const uint8_t byte : bytes.subspan(whole)) crc = crc >> 8 ^ kTables[0][(crc ^ byte) & 0xFF];
  return ~crc;
}

}  // namespace feedline::records
