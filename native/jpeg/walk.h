// Walks a whole scan without reconstructing anything, to check it and to note its marks.
#pragma once

#include <vector>

#include "jpeg/marks.h"
#include "jpeg/stream.h"
#include "jpeg/tables.h"

namespace feedline::jpeg {

// The numbers are shared with feedline/_backends/cpu.py.
enum class Verdict : uint8_t {
  kRegular,
  kIrregular,  // breaks the format in a way that libjpeg may tolerate
  kCutShort,   // the coded data ends before the picture does
};

Verdict walk(const Header& header, const Stream& stream, const Tables& tables, int stride,
             std::vector<Mark>& marks);

}  // namespace feedline::jpeg
