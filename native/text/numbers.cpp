#include "text/numbers.h"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>

namespace feedline::text {

const std::array<double, 2 * detail::kWidestPower + 1> detail::kPowersOfTen = {
    1e-64, 1e-63, 1e-62, 1e-61, 1e-60, 1e-59, 1e-58, 1e-57, 1e-56, 1e-55, 1e-54, 1e-53, 1e-52,
    1e-51, 1e-50, 1e-49, 1e-48, 1e-47, 1e-46, 1e-45, 1e-44, 1e-43, 1e-42, 1e-41, 1e-40, 1e-39,
    1e-38, 1e-37, 1e-36, 1e-35, 1e-34, 1e-33, 1e-32, 1e-31, 1e-30, 1e-29, 1e-28, 1e-27, 1e-26,
    1e-25, 1e-24, 1e-23, 1e-22, 1e-21, 1e-20, 1e-19, 1e-18, 1e-17, 1e-16, 1e-15, 1e-14, 1e-13,
    1e-12, 1e-11, 1e-10, 1e-9,  1e-8,  1e-7,  1e-6,  1e-5,  1e-4,  1e-3,  1e-2,  1e-1,  1e0,
    1e1,   1e2,   1e3,   1e4,   1e5,   1e6,   1e7,   1e8,   1e9,   1e10,  1e11,  1e12,  1e13,
    1e14,  1e15,  1e16,  1e17,  1e18,  1e19,  1e20,  1e21,  1e22,  1e23,  1e24,  1e25,  1e26,
    1e27,  1e28,  1e29,  1e30,  1e31,  1e32,  1e33,  1e34,  1e35,  1e36,  1e37,  1e38,  1e39,
    1e40,  1e41,  1e42,  1e43,  1e44,  1e45,  1e46,  1e47,  1e48,  1e49,  1e50,  1e51,  1e52,
    1e53,  1e54,  1e55,  1e56,  1e57,  1e58,  1e59,  1e60,  1e61,  1e62,  1e63,  1e64};

namespace {

// `digits` times ten to the `exponent`. They neither start nor end with 0, so zero has none.
struct Decimal {
  std::string digits;
  int64_t exponent = 0;
};

std::string_view take_digits(std::string_view& text) {
  const size_t count = std::ranges::find_if_not(text, is_digit) - text.begin();
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

bool take(std::string_view& text, char wanted) {
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

// Removes a leading sign, and returns whether it was a minus.
bool take_sign(std::string_view& text) { return !take(text, '+') && take(text, '-'); }

std::optional<Decimal> read_decimal(std::string_view text) {
  Decimal number{std::string(take_digits(text))};
  if (take(text, '.')) {
    const std::string_view fraction = take_digits(text);
    number.digits += fraction;
    number.exponent = -std::ssize(fraction);
  }
  if (number.digits.empty()) return {};
  if (take(text, 'e') || take(text, 'E')) {
    const bool negative = take_sign(text);
    const std::string_view digits = take_digits(text);
    if (digits.empty()) return {};
    constexpr int64_t kBeyondAnyText = int64_t{1} << 40;
    int64_t power = 0;
    for (const char digit : digits) power = std::min(power * 10 + (digit - '0'), kBeyondAnyText);
    number.exponent += negative ? -power : power;
  }
  if (!text.empty()) return {};
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  for (; number.digits.ends_with('0'); ++number.exponent) number.digits.pop_back();
  return number;
}

template <std::floating_point T>
Fault convert(const Decimal& number, bool negative, T& value) {
  value = 0;
  if (!number.digits.empty()) {
    const std::string text = number.digits + 'e' + std::to_string(number.exponent);
#ifdef __cpp_lib_to_chars
    const bool fits =
        std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
#else  // Apple's library reads only integers. The text has no point, so the locale does not matter.
    value =
        sizeof(T) == 4 ? std::strtof(text.c_str(), nullptr) : std::strtod(text.c_str(), nullptr);
    const bool fits = std::isfinite(value);
#endif
    // One that is too small stays zero.
    if (!fits && std::ssize(number.digits) + number.exponent > 0) return Fault::kOutOfRange;
  }
  if (negative) value = -value;
  return Fault::kNone;
}

template <std::integral T>
Fault convert(const Decimal& number, bool negative, T& value) {
  value = 0;
  if (number.digits.empty()) return Fault::kNone;
  if (number.exponent < 0) return Fault::kNotWhole;
  if (number.exponent > detail::kMostDigits) return Fault::kOutOfRange;
  const std::string text =
      (negative ? "-" : "") + number.digits + std::string(number.exponent, '0');
  const bool fits =
      std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
  return fits ? Fault::kNone : Fault::kOutOfRange;
}

}  // namespace

template <class T>
Fault parse_number(std::string_view text, T& value) {
  const bool negative = take_sign(text);
  if (const auto number = read_decimal(text)) return convert(*number, negative, value);
  const bool infinite = spells(text, "inf") || spells(text, "infinity");
  if (!infinite && !spells(text, "nan")) return Fault::kNotANumber;
  if constexpr (std::floating_point<T>) {
    value = infinite ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::quiet_NaN();
    if (negative && infinite) value = -value;
    return Fault::kNone;
  }
  return infinite ? Fault::kOutOfRange : Fault::kMissing;
}

template Fault parse_number(std::string_view, float&);
template Fault parse_number(std::string_view, double&);
template Fault parse_number(std::string_view, uint8_t&);
template Fault parse_number(std::string_view, int32_t&);
template Fault parse_number(std::string_view, int64_t&);

}  // namespace feedline::text
