// What the decoder makes of a file's coded data.
#pragma once

#include <cstdint>

namespace feedline::jpeg {

// The numbers are shared with feedline/_backends/cpu.py.
enum class Verdict : uint8_t {
  kRegular,
  kIrregular,  // breaks the format in a way that libjpeg may tolerate
  kCutShort,   // the coded data ends before the picture does
};

}  // namespace feedline::jpeg
