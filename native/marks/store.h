// The tables in which a loader looks for marks. Python decides which they are.
#pragma once

#include <memory>
#include <vector>

#include "marks/table.h"

namespace feedline::marks {

// New marks go into the first.
using Tables = std::vector<std::shared_ptr<Table>>;

// The densest marks that are useful and fit in 3% of the file. Nothing if the file is so small that
// no second mark fits: walking it costs less than looking it up.
inline std::optional<int> storable_stride(const jpeg::Header& header, size_t file_bytes) {
  const size_t budget = file_bytes * 3 / 100;
  const size_t step_bytes = jpeg::Steps::of(header).marks_each * sizeof(jpeg::Mark);
  if (budget < Table::kOverheadBytes + 2 * step_bytes) return {};
  return jpeg::mark_stride(header, (budget - Table::kOverheadBytes) / step_bytes);
}

}  // namespace feedline::marks
