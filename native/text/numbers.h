// Decimal text to numbers: floats correctly rounded, integers exact or refused.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "runtime/bytes.h"
#include "runtime/cpu.h"
#include "text/faults.h"

namespace feedline::text {

// Converts all of `text`: any decimal number with a point, "inf" or "nan".
template <class T>
Fault parse_number(std::string_view text, T& value);

inline bool is_digit(char byte) { return static_cast<unsigned char>(byte - '0') < 10; }

// Whether `text` is the lower-case `word`, in any case.
inline bool spells(std::string_view text, std::string_view word) {
  return std::ranges::equal(text, word,
                            [](char seen, char wanted) { return (seen | 0x20) == wanted; });
}

namespace detail {

inline constexpr int kMostDigits = 19;  // that always fit 64 bits
inline constexpr int kWidestPower = 64;
inline constexpr int kWidestExactPower = 22;

// Ten to the power of each exponent from -kWidestPower to kWidestPower.
extern const std::array<double, 2 * kWidestPower + 1> kPowersOfTen;

// Appends a run of digits, eight at a time so that its length costs no branch. May wrap round.
FEEDLINE_INLINE const char* append_digits(const char* at, const char* end, uint64_t& digits) {
  static constexpr uint64_t kScales[] = {1,       10,        100,        1'000,      10'000,
                                         100'000, 1'000'000, 10'000'000, 100'000'000};
  while (end - at >= 8) {
    uint64_t word = load<uint64_t>(at) ^ 0x3030303030303030;
    const uint64_t above_nine = ((word + 0x7676767676767676) | word) & 0x8080808080808080;
    const int count = std::countr_zero(above_nine) / 8;
    if (count == 0) return at;
    word <<= 64 - 8 * count;
    word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    digits = digits * kScales[count] + ((word * (uint64_t{10'000} << 32 | 1)) >> 32);
    at += count;
    if (count < 8) return at;
  }
  for (; at < end && is_digit(*at); ++at) digits = digits * 10 + (*at - '0');
  return at;
}

// Sets `value` to `digits` times ten to the `exponent`. False if that cannot be done both quickly
// and exactly.
FEEDLINE_INLINE bool scale(uint64_t digits, int exponent, bool negative, float& value) {
  if (exponent < -kWidestPower || exponent > kWidestPower) return false;
  const double near = static_cast<double>(digits) * kPowersOfTen[kWidestPower + exponent];
  // Three roundings leave `near` within 3 units of the true value in its last place. Rounding it
  // again gives the right float unless it is about that close to halfway between two.
  const uint64_t bits = std::bit_cast<uint64_t>(near);
  if ((bits & 0x1fffffff) - (0x10000000 - 8) <= 16) return false;
  using Limits = std::numeric_limits<float>;
  if (near > Limits::max() || (near < Limits::min()) != (digits == 0)) return false;
  const uint32_t magnitude = std::bit_cast<uint32_t>(static_cast<float>(near));
  value = std::bit_cast<float>(magnitude | uint32_t{negative} << 31);
  return true;
}

FEEDLINE_INLINE bool scale(uint64_t digits, int exponent, bool negative, double& value) {
  if (digits >> 53 || exponent < -kWidestExactPower || exponent > kWidestExactPower) return false;
  const double exact = static_cast<double>(digits);
  const double magnitude = exponent < 0 ? exact / kPowersOfTen[kWidestPower - exponent]
                                        : exact * kPowersOfTen[kWidestPower + exponent];
  value = std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) | uint64_t{negative} << 63);
  return true;
}

template <std::integral T>
FEEDLINE_INLINE bool scale(uint64_t digits, int exponent, bool negative, T& value) {
  if (exponent != 0 || digits >> 63) return false;
  const int64_t whole = static_cast<int64_t>(digits) * (1 - 2 * negative);
  value = static_cast<T>(whole);
  return std::in_range<T>(whole);
}

}  // namespace detail

// The fast path: reads a plain number at `at` and returns its end, or null to use parse_number.
template <class T>
FEEDLINE_INLINE const char* read_usual_number(const char* at, const char* end, char decimal,
                                              T& value) {
  if (at == end) return nullptr;
  const bool negative = *at == '-';
  at += negative;
  const char* const first = at;
  uint64_t digits = 0;
  for (; at < end && is_digit(*at); ++at) digits = digits * 10 + (*at - '0');
  ptrdiff_t count = at - first, fraction = 0;
  if (at < end && *at == decimal) {
    const char* const point = ++at;
    at = detail::append_digits(at, end, digits);
    count += fraction = at - point;
  }
  if (count == 0 || count > detail::kMostDigits) return nullptr;
  int exponent = -static_cast<int>(fraction);
  if (at < end && (*at | 0x20) == 'e') {
    if (end - at < 4 || (at[1] != '-' && at[1] != '+') || !is_digit(at[2]) || !is_digit(at[3])) {
      return nullptr;
    }
    exponent += ((at[2] - '0') * 10 + (at[3] - '0')) * (1 - 2 * (at[1] == '-'));
    at += 4;
    if (at < end && is_digit(*at)) return nullptr;
  }
  return detail::scale(digits, exponent, negative, value) ? at : nullptr;
}

}  // namespace feedline::text
