#include "text/csv.h"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "text/numbers.h"

namespace feedline::text {
namespace {

constexpr std::string_view kTypesetMinus = "\u2212";

// Marks of thousands are removed only where they belong, so that 1,5 never becomes 15.
void remove_thousands(std::string& text, const std::string& mark) {
  const auto digits_at = [&](size_t at) {
    return std::find_if_not(text.begin() + at, text.end(), is_digit) - (text.begin() + at);
  };
  size_t at = text.starts_with('-') || text.starts_with('+');
  const ptrdiff_t leading = digits_at(at);
  if (leading == 0 || leading > 3 || text[at] == '0') return;
  std::string joined = text.substr(0, at += leading);
  while (text.compare(at, mark.size(), mark) == 0 && digits_at(at + mark.size()) == 3) {
    joined.append(text, at + mark.size(), 3);
    at += mark.size() + 3;
  }
  text = joined.append(text, at);
}

std::optional<std::string> in_plain_notation(std::string_view cell, const Notation& notation) {
  std::string text(cell);
  if (text.starts_with(kTypesetMinus)) text.replace(0, kTypesetMinus.size(), 1, '-');
  if (!notation.thousands.empty()) remove_thousands(text, notation.thousands);
  if (notation.decimal != '.' && text.find('.') != text.npos) return {};
  std::ranges::replace(text, notation.decimal, '.');
  return text;
}

}  // namespace

CsvParser::CsvParser(Syntax syntax, Notation notation, std::vector<int32_t> slots,
                     int32_t data_width, Classes classes)
    : syntax_(syntax),
      notation_(std::move(notation)),
      slots_(std::move(slots)),
      data_width_(data_width),
      classes_(std::move(classes)) {
  if (data_width < 0) throw std::invalid_argument("the width of the data is negative");
  for (const int32_t slot : slots_) label_width_ = std::max(label_width_, slot - data_width + 1);
  // A quoted 1,5 must not be confused with the two cells 1 and 5.
  numbers_are_values_ = notation_.decimal != syntax.delimiter &&
                        std::ranges::none_of(notation_.missing, [](const std::string& word) {
                          return std::ranges::any_of(word, is_digit);
                        });
}

Verdict CsvParser::parse(std::string_view row, Numbers data, Numbers label) const {
  return std::visit([&](auto* values) { return parse_row(row, values, label); }, data);
}

template <class T>
Verdict CsvParser::parse_row(std::string_view row, T* data, Numbers label) const {
  // Copies, which the compiler can keep in registers across the stores to `data`.
  const char decimal = notation_.decimal;
  const int32_t data_width = data_width_;
  const bool quick = numbers_are_values_;

  CellCursor cursor(row, syntax_);
  int32_t column = 0;
  for (const int32_t slot : slots_) {
    if (cursor.done()) return {Fault::kCellCount, column};
    Fault fault = Fault::kNone;
    if (slot >= 0 && slot < data_width) {
      const char* start = cursor.at();
      start += start < cursor.end() && *start == ' ';
      const char* stop =
          quick ? read_usual_number(start, cursor.end(), decimal, data[slot]) : nullptr;
      if (!stop || !cursor.finish_at(stop)) fault = parse_cell(cursor.take(), data[slot]);
    } else if (const std::string_view cell = cursor.take(); slot != kIgnored) {
      fault = parse_other_cell(cell, slot, label);
    }
    if (fault != Fault::kNone) return {fault, column};
    ++column;
  }
  while (!cursor.done()) {
    if (!is_empty(cursor.take())) return {Fault::kCellCount, column};
  }
  return {};
}

template <class T>
Fault CsvParser::parse_cell(std::string_view cell, T& value) const {
  std::string scratch;
  const std::string_view text = cell_text(cell, syntax_, scratch);
  const char* const end = text.data() + text.size();
  const auto is_usual = [&] {
    return !text.empty() && read_usual_number(text.data(), end, notation_.decimal, value) == end;
  };
  if (numbers_are_values_ && is_usual()) return Fault::kNone;
  if (std::ranges::find(notation_.missing, text) != notation_.missing.end()) {
    value = std::numeric_limits<T>::quiet_NaN();
    return std::floating_point<T> ? Fault::kNone : Fault::kMissing;
  }
  if (is_usual()) return Fault::kNone;
  if (syntax_.spreadsheet && (spells(text, "true") || spells(text, "false"))) {
    value = spells(text, "true");
    return Fault::kNone;
  }
  const std::optional<std::string> plain = in_plain_notation(text, notation_);
  return plain ? parse_number(*plain, value) : Fault::kNotANumber;
}

Fault CsvParser::parse_other_cell(std::string_view cell, int32_t slot, Numbers label) const {
  if (slot < 0) return is_empty(cell) ? Fault::kNone : Fault::kNotEmpty;
  const auto parse_label = [&]<class T>(T* values) {
    T& value = values[slot - data_width_];
    if (classes_.empty()) return parse_cell(cell, value);
    std::string scratch;
    const auto found = classes_.find(cell_text(cell, syntax_, scratch));
    if (found == classes_.end()) return Fault::kUnknownClass;
    value = static_cast<T>(found->second);
    return std::cmp_equal(static_cast<int64_t>(value), found->second) ? Fault::kNone
                                                                      : Fault::kOutOfRange;
  };
  return std::visit(parse_label, label);
}

bool CsvParser::is_empty(std::string_view cell) const {
  std::string scratch;
  return cell_text(cell, syntax_, scratch).empty();
}

}  // namespace feedline::text
