// Cuts text into rows, and rows into cells.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace feedline::text {

struct Syntax {
  char delimiter = ',';  // a space stands for any run of spaces and tabs
  char comment = 0;      // starts a line that is no row; 0 for none
  // Whether cells may be quoted, and a line of nothing but delimiters is blank.
  bool spreadsheet = true;
};

inline bool is_blank(char byte) { return byte == ' ' || byte == '\t'; }

// Appends the rows of `text` without their line ends, leaving out blank lines and comments.
// Unless the text is `complete`, a last row that may go on is left. So is a row whose quote is
// never closed. Returns the number of bytes used.
size_t split_rows(std::string_view text, const Syntax& syntax, bool complete,
                  std::vector<std::string_view>& rows);

// The number of line ends, of which LF, CR LF and CR each count once.
size_t count_line_ends(std::string_view text);

// Where the cell that starts at `at` ends: at its delimiter, or at `end`.
const char* find_cell_end(const char* at, const char* end, const Syntax& syntax);

// A cell without its quotes and the spaces round it. The result may lie in `scratch`.
std::string_view cell_text(std::string_view cell, const Syntax& syntax, std::string& scratch);

// Walks over the cells of one row.
class CellCursor {
 public:
  CellCursor(std::string_view row, const Syntax& syntax)
      : at_(row.data()), end_(at_ + row.size()), syntax_(syntax) {
    if (syntax.delimiter == ' ') skip_blanks();
  }

  bool done() const { return done_; }
  const char* at() const { return at_; }
  const char* end() const { return end_; }

  // Moves to the next cell if the present one ends at `stop`.
  bool finish_at(const char* stop) {
    if (stop == end_) return done_ = true;
    const bool spaced = syntax_.delimiter == ' ';
    if (*stop != syntax_.delimiter && !(spaced && *stop == '\t')) return false;
    at_ = stop + 1;
    if (spaced) skip_blanks();
    return true;
  }

  std::string_view take() {
    const std::string_view cell(at_, find_cell_end(at_, end_, syntax_));
    finish_at(cell.data() + cell.size());
    return cell;
  }

 private:
  void skip_blanks() {
    while (at_ < end_ && is_blank(*at_)) ++at_;
    done_ = at_ == end_;
  }

  const char* at_;
  const char* const end_;
  const Syntax syntax_;
  bool done_ = false;
};

// The text of each cell of a row.
std::vector<std::string> split_cells(std::string_view row, const Syntax& syntax);

}  // namespace feedline::text
