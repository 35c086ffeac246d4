#include "text/libsvm.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "text/numbers.h"
#include "text/rows.h"

namespace feedline::text {
namespace {

constexpr int64_t kNoQid = -1;
constexpr float kNoWeight = std::numeric_limits<float>::quiet_NaN();

// Adds one row to SparseRows.
template <class T>
class RowReader {
 public:
  RowReader(std::string_view row, const SparseRules& rules, SparseRows<T>& rows)
      : row_(row.substr(0, row.find('#'))), rest_(row_), rules_(rules), rows_(rows) {}

  Verdict read() {
    const bool indented = !rest_.empty() && is_blank(rest_.front());
    Fault fault = Fault::kNone;
    const std::string_view first = next_word();
    // Writers indent the first pair of a row without labels, which sets it apart from label:weight.
    const bool unlabelled =
        first.find(':') != first.npos && (indented || !rules_.weights || first.starts_with("qid:"));
    if (!unlabelled) {
      fault = read_labels(first);
      if (fault == Fault::kNone) rest_.remove_prefix(first.size());
    }
    if (fault == Fault::kNone) fault = read_qid();
    if (fault == Fault::kNone) fault = read_entries();
    return {fault, static_cast<int32_t>(rest_.data() - row_.data())};
  }

 private:
  template <class Number>
  static Fault convert(std::string_view text, Number& value) {
    const char* const end = text.data() + text.size();
    if (!text.empty() && read_usual_number(text.data(), end, '.', value) == end)
      return Fault::kNone;
    return parse_number(text, value);
  }

  // Moves to the start of the next word, and no further, so that a fault is placed there.
  std::string_view next_word() {
    while (!rest_.empty() && is_blank(rest_.front())) rest_.remove_prefix(1);
    return {rest_.begin(), std::ranges::find_if(rest_, is_blank)};
  }

  Fault read_labels(std::string_view word) {
    if (const size_t colon = word.find(':'); colon != word.npos) {
      const Fault fault = convert(word.substr(colon + 1), rows_.weights.back());
      if (fault != Fault::kNone) return fault;
      word = word.substr(0, colon);
    }
    while (true) {
      const size_t comma = word.find(',');
      const Fault fault = convert(word.substr(0, comma), rows_.labels.emplace_back());
      if (fault != Fault::kNone || comma == word.npos) return fault;
      word.remove_prefix(comma + 1);
    }
  }

  Fault read_qid() {
    const std::string_view word = next_word();
    if (!word.starts_with("qid:")) return Fault::kNone;
    const Fault fault = convert(word.substr(4), rows_.qids.back());
    if (fault == Fault::kNone) rest_.remove_prefix(word.size());
    return fault;
  }

  Fault read_entries() {
    const size_t first = rows_.indices.size();
    const char* at = rest_.data();
    const char* const end = at + rest_.size();
    const int64_t base = rules_.base, width = rules_.width;
    int64_t previous = -1;
    bool ascending = true;
    // Reported last: a damaged row has no say in the width, so its damage is the better cause.
    const char* outside = nullptr;
    while (true) {
      while (at < end && is_blank(*at)) ++at;
      if (at == end) break;
      const char* const word = at;
      const auto fail = [&](Fault fault) {
        rest_ = {word, end};
        return fault;
      };
      uint64_t index = 0;
      at = detail::append_digits(at, end, index);
      if (at == word || at == end || *at != ':') return fail(Fault::kNotAPair);
      index -= base;
      const bool fits = at - word < detail::kMostDigits && index < static_cast<uint64_t>(width);
      if (!fits && !outside) outside = word;
      T value;
      const char* stop = read_usual_number(++at, end, '.', value);
      if (!stop || (stop < end && !is_blank(*stop))) {
        stop = std::find_if(at, end, is_blank);
        const Fault fault = parse_number({at, stop}, value);
        if (fault != Fault::kNone) return fail(stop == at ? Fault::kNotAPair : fault);
      }
      at = stop;
      ascending &= static_cast<int64_t>(index) > previous;
      rows_.indices.push_back(previous = index);
      rows_.values.push_back(value);
    }
    if (outside) {
      rest_ = {outside, end};
      return Fault::kIndexOutOfRange;
    }
    return ascending ? Fault::kNone : sort_entries(first);
  }

  Fault sort_entries(size_t first) {
    struct Entry {
      int64_t index;
      size_t place;
      T value;
    };
    std::vector<Entry> entries;
    for (size_t i = first; i < rows_.indices.size(); ++i) {
      entries.push_back({rows_.indices[i], i - first, rows_.values[i]});
    }
    std::ranges::sort(entries, {},
                      [](const Entry& entry) { return std::pair(entry.index, entry.place); });
    rows_.indices.resize(first);
    rows_.values.resize(first);
    for (const Entry& entry : entries) {
      if (rows_.indices.size() == first || rows_.indices.back() != entry.index) {
        rows_.indices.push_back(entry.index);
        rows_.values.push_back(entry.value);
      } else if (rules_.sum_repeats) {
        rows_.values.back() += entry.value;
      } else {
        for (size_t i = 0; i < entry.place; ++i) rest_.remove_prefix(next_word().size());
        next_word();
        return Fault::kRepeatedIndex;
      }
    }
    return Fault::kNone;
  }

  const std::string_view row_;
  std::string_view rest_;
  const SparseRules& rules_;
  SparseRows<T>& rows_;
};

}  // namespace

template <class T>
Verdict SparseRows<T>::append(std::string_view row, const SparseRules& rules) {
  const size_t first_entry = indices.size(), first_label = labels.size();
  qids.push_back(kNoQid);
  weights.push_back(kNoWeight);
  const Verdict verdict = RowReader<T>(row, rules, *this).read();
  if (verdict.failed()) {
    indices.resize(first_entry);
    values.resize(first_entry);
    labels.resize(first_label);
    qids.back() = kNoQid;
    weights.back() = kNoWeight;
  }
  entry_counts.push_back(indices.size() - first_entry);
  label_counts.push_back(labels.size() - first_label);
  return verdict;
}

template struct SparseRows<float>;
template struct SparseRows<double>;

}  // namespace feedline::text
