// Walks a whole scan from its start, to check it and to note its marks.
#pragma once

#include <vector>

#include "jpeg/marks.h"
#include "jpeg/planes.h"
#include "jpeg/stream.h"
#include "jpeg/tables.h"

namespace feedline::jpeg {

// The numbers are shared with feedline/_backends/cpu.py.
enum class Verdict : uint8_t {
  kRegular,
  kIrregular,  // breaks the format in a way that libjpeg may tolerate
  kCutShort,   // the coded data ends before the picture does
};

// Passes over the coefficients without their values, with the skip tables.
Verdict walk(const Header& header, const Stream& stream, const Tables& tables, int stride,
             std::vector<Mark>& marks);

// The same verdict and marks, and the MCUs that `planes` has room for.
Verdict walk_and_reconstruct(const Header& header, const Stream& stream, const Tables& tables,
                             int stride, std::vector<Mark>& marks, Planes& planes);

}  // namespace feedline::jpeg
