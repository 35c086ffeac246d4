// Small operations for the Huffman loops. When two threads share a core, those loops take time in
// proportion to their instructions, and compilers spend two on each of these where x86 needs one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/cpu.h"

namespace feedline::jpeg {

// The sum must fit in 16 bits.
FEEDLINE_INLINE void add_small(size_t& sum, const uint16_t& term) {
#if FEEDLINE_X86
  asm("addw %1, %w0" : "+r"(sum) : "m"(term) : "cc");
#else
  sum += term;
#endif
}

FEEDLINE_INLINE void set_bits(size_t& value, const uint16_t& bits) {
#if FEEDLINE_X86
  asm("orw %1, %w0" : "+r"(value) : "m"(bits) : "cc");
#else
  value |= bits;
#endif
}

// Hides where a value came from, so that it is kept in a register and not folded into its uses.
template <class T>
FEEDLINE_INLINE T in_register(T value) {
#if FEEDLINE_X86
  asm("" : "+r"(value));
#endif
  return value;
}

}  // namespace feedline::jpeg
