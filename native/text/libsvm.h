// Reads rows of the form: label[,label...][:weight] [qid:n] index:value ... [# comment]
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/faults.h"

namespace feedline::text {

struct SparseRules {
  int64_t base = 0;  // the index of the first column
  int64_t width = 0;
  bool sum_repeats = true;  // or else a repeated index is a fault
  bool weights = true;      // or else a row that starts with a pair has no label
};

// Compressed sparse rows, with sorted indices counted from 0. T is float or double.
template <class T>
struct SparseRows {
  // One for each row. A qid is -1 and a weight NaN where the row has none.
  std::vector<int64_t> entry_counts, label_counts, qids;
  std::vector<float> weights;

  std::vector<int64_t> indices;
  std::vector<T> values;
  std::vector<double> labels;

  // Parses a row and appends it. One that fails is appended as an empty row.
  Verdict append(std::string_view row, const SparseRules& rules);
};

}  // namespace feedline::text
