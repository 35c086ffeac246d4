// Checks what Python hands to native code. A failure is feedline's fault, and never the user's.
#pragma once

#include <stdexcept>
#include <string>

namespace feedline {

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(std::string("feedline has a bug, please report it: ") + what);
}

}  // namespace feedline
