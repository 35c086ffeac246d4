// Turns one CSV row into numbers.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "text/faults.h"
#include "text/rows.h"

namespace feedline::text {

// How numbers are written.
struct Notation {
  char decimal = '.';
  std::string thousands;
  std::vector<std::string> missing;  // cells that stand for NaN
};

// Where the numbers of one row go.
using Numbers = std::variant<float*, double*, uint8_t*, int32_t*, int64_t*>;

using Classes = std::map<std::string, int64_t, std::less<>>;

class CsvParser {
 public:
  // The slots of columns that are not in the data or the label: skipped, or required to be empty.
  static constexpr int32_t kIgnored = -1, kEmpty = -2;

  // Column c goes to position `slots[c]` of the data followed by the label. With `classes`, a
  // label is the number that they give its text.
  CsvParser(Syntax syntax, Notation notation, std::vector<int32_t> slots, int32_t data_width,
            Classes classes);

  // Writes the numbers of one row. Empty cells after the last column are allowed.
  Verdict parse(std::string_view row, Numbers data, Numbers label) const;

  int32_t data_width() const { return data_width_; }
  int32_t label_width() const { return label_width_; }

 private:
  template <class T>
  Verdict parse_row(std::string_view row, T* data, Numbers label) const;
  template <class T>
  Fault parse_cell(std::string_view cell, T& value) const;
  Fault parse_other_cell(std::string_view cell, int32_t slot, Numbers label) const;
  bool is_empty(std::string_view cell) const;

  const Syntax syntax_;
  const Notation notation_;
  const std::vector<int32_t> slots_;
  const int32_t data_width_;
  int32_t label_width_ = 0;
  // False if a number such as -999 stands for NaN, so that every cell must be compared.
  bool numbers_are_values_ = true;
  const Classes classes_;
};

}  // namespace feedline::text
