// The first byte chooses the dialect, and the rest is the file.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <vector>

#include "text/csv.h"
#include "text/libsvm.h"
#include "text/numbers.h"

namespace {

using namespace feedline::text;

void check(bool holds) {
  if (!holds) std::abort();
}

// The quick path must agree with the general one wherever it answers.
template <class T>
void compare_paths(std::string_view text) {
  T quick, general;
  const char* stop = read_usual_number(text.data(), text.data() + text.size(), '.', quick);
  const bool parsed =
      parse_number(stop ? std::string_view(text.data(), stop) : text, general) == Fault::kNone;
  check(!stop || (parsed && quick == general));
}

template <class T>
void parse_csv(const CsvParser& parser, std::string_view row) {
  std::vector<T> data(parser.data_width()), label(parser.label_width());
  parser.parse(row, data.data(), label.data());
  compare_paths<T>(row);
}

void parse_libsvm(std::string_view row, const SparseRules& rules) {
  SparseRows<float> rows;
  const Verdict verdict = rows.append(row, rules);
  check(verdict.column >= 0 && verdict.column <= std::ssize(row));
  check(rows.indices.size() == rows.values.size());
  check(std::ranges::adjacent_find(rows.indices, std::greater_equal()) == rows.indices.end());
  for (const int64_t index : rows.indices) check(index >= 0 && index < rules.width);
}

// Reading a file in two pieces must find the same rows as reading it whole.
void compare_pieces(std::string_view text, const Syntax& syntax,
                    const std::vector<std::string_view>& whole) {
  std::vector<std::string_view> rows;
  const size_t used = split_rows(text.substr(0, text.size() / 2), syntax, false, rows);
  split_rows(text.substr(used), syntax, true, rows);
  check(rows == whole);
  check(count_line_ends(text.substr(0, used)) + count_line_ends(text.substr(used)) ==
        count_line_ends(text));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const auto flag = [choice = data[0]](int bit) { return (choice >> bit & 1) != 0; };
  const std::string_view text(reinterpret_cast<const char*>(data) + 1, size - 1);
  const Syntax syntax{",; \t"[data[0] & 3], flag(2) ? '#' : '\0', !flag(3)};
  const Notation notation{flag(4) ? ',' : '.',
                          flag(5) ? (flag(4) ? "." : ",") : "",
                          {"", "NA", flag(6) ? "-999" : "?"}};
  const Classes classes = {{"cat", 0}, {"dog", 300}};
  const CsvParser parser(syntax, notation, {1, 0, 2, CsvParser::kIgnored, CsvParser::kEmpty}, 2,
                         flag(7) ? classes : Classes());

  std::vector<std::string_view> rows;
  check(split_rows(text, syntax, true, rows) <= text.size());
  compare_pieces(text, syntax, rows);
  for (const std::string_view view : rows) {
    // A copy of the exact size, so that the sanitizer sees any read past the row.
    const std::vector<char> copy(view.begin(), view.end());
    const std::string_view row(copy.data(), copy.size());
    split_cells(row, syntax);
    parse_csv<float>(parser, row);
    parse_csv<double>(parser, row);
    parse_csv<uint8_t>(parser, row);
    parse_csv<int32_t>(parser, row);
    parse_csv<int64_t>(parser, row);
    parse_libsvm(row, {flag(4), flag(5) ? 100 : int64_t{1} << 32, !flag(6), flag(7)});
  }
  return 0;
}
