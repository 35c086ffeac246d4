#include "text/rows.h"

#include <algorithm>
#include <bit>

#include "simd/simd.h"

namespace feedline::text {
namespace {

constexpr char kQuote = '"';
constexpr char kDosEndOfFile = '\x1a';
constexpr std::string_view kSpaces[] = {" ", "\t", "\u00a0", "\u202f"};

bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

template <class... Char>
const char* find_any(const char* at, const char* end, Char... wanted) {
#if FEEDLINE_X86  // SSE2, which every such processor has
  for (; end - at >= 16; at += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const unsigned hits = _mm_movemask_epi8((_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted)) | ...));
    if (hits) return at + std::countr_zero(hits);
  }
#elif FEEDLINE_ARM
  for (; end - at >= 16; at += 16) {
    const uint8x16_t bytes = vld1q_u8(reinterpret_cast<const uint8_t*>(at));
    const uint8x16_t equal = (vceqq_u8(bytes, vdupq_n_u8(wanted)) | ...);
    const uint64_t hits = uint64x1_t(vshrn_n_u16(uint16x8_t(equal), 4))[0];  // four bits a byte
    if (hits) return at + std::countr_zero(hits) / 4;
  }
#endif
  while (at < end && ((*at != wanted) && ...)) ++at;
  return at;
}

// Just past the quote that closes the one at `at`, or null. A doubled quote does not close.
const char* skip_quoted(const char* at, const char* end) {
  while (at < end && *at == kQuote) {
    at = find_any(at + 1, end, kQuote);
    if (at == end) return nullptr;
    ++at;
  }
  return at;
}

// Whether a quote opens a cell. One in the middle, as in 5" disk, is an ordinary character.
bool starts_cell(const char* row, const char* quote, char delimiter) {
  if (delimiter == ' ') return quote == row || is_blank(quote[-1]);
  while (quote > row && quote[-1] == ' ') --quote;
  return quote == row || quote[-1] == delimiter;
}

// Where the row ends, or null if it has a quote that is not closed.
const char* find_row_end(const char* row, const char* end, const Syntax& syntax) {
  if (!syntax.spreadsheet) return find_any(row, end, '\n', '\r');
  for (const char* at = row; at;) {
    at = find_any(at, end, '\n', '\r', kQuote);
    if (at == end || *at != kQuote) return at;
    at = starts_cell(row, at, syntax.delimiter) ? skip_quoted(at, end) : at + 1;
  }
  return nullptr;
}

const char* skip_padding(const char* at, const char* end, const Syntax& syntax) {
  const char padding = syntax.spreadsheet ? syntax.delimiter : ' ';
  while (at < end && (is_blank(*at) || *at == padding || *at == kDosEndOfFile)) ++at;
  return at;
}

std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace

size_t split_rows(std::string_view text, const Syntax& syntax, bool complete,
                  std::vector<std::string_view>& rows) {
  const char* at = text.data();
  const char* const end = at + text.size();
  while (at < end) {
    const char* const content = skip_padding(at, end, syntax);
    const bool is_comment = syntax.comment && content < end && *content == syntax.comment &&
                            std::all_of(at, content, is_blank);
    const bool is_row = content < end && !is_line_end(*content) && !is_comment;
    const char* const stop =
        is_row ? find_row_end(at, end, syntax) : find_any(content, end, '\n', '\r');
    if (!stop) break;
    // A last CR may be half of a CR LF.
    if (!complete && (stop == end || (stop + 1 == end && *stop == '\r'))) break;
    if (is_row) rows.emplace_back(at, stop);
    at = stop + (std::string_view(stop, end).starts_with("\r\n") ? 2 : stop < end);
  }
  return at - text.data();
}

size_t count_line_ends(std::string_view text) {
  const char* const end = text.data() + text.size();
  size_t count = 0;
  for (const char* at = text.data(); (at = find_any(at, end, '\n', '\r')) < end; ++at) {
    count += *at == '\n' || at + 1 == end || at[1] != '\n';
  }
  return count;
}

const char* find_cell_end(const char* at, const char* end, const Syntax& syntax) {
  if (syntax.spreadsheet) {
    while (at < end && *at == ' ') ++at;
    if (!(at = skip_quoted(at, end))) return end;
  }
  return find_any(at, end, syntax.delimiter, syntax.delimiter == ' ' ? '\t' : syntax.delimiter);
}

std::string_view cell_text(std::string_view cell, const Syntax& syntax, std::string& scratch) {
  cell = trimmed(cell);
  if (!syntax.spreadsheet || cell.size() < 2 || cell.front() != kQuote || cell.back() != kQuote) {
    return cell;
  }
  scratch.clear();
  for (size_t i = 1; i + 1 < cell.size(); ++i) {
    scratch += cell[i];
    i += cell[i] == kQuote && cell[i + 1] == kQuote;
  }
  return trimmed(scratch);
}

std::vector<std::string> split_cells(std::string_view row, const Syntax& syntax) {
  std::vector<std::string> cells;
  std::string scratch;
  for (CellCursor cursor(row, syntax); !cursor.done();) {
    cells.emplace_back(cell_text(cursor.take(), syntax, scratch));
  }
  return cells;
}

}  // namespace feedline::text
