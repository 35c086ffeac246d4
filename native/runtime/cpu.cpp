#include "runtime/cpu.h"

#include <atomic>

#if FEEDLINE_X86
#include <cpuid.h>
#endif

namespace feedline {
namespace {

bool processor_has_vectors() {
#if FEEDLINE_X86
  unsigned a, b, c, d;
  __builtin_cpu_init();
  return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C) && (c & bit_MOVBE) &&
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

std::atomic<bool> use_vectors{processor_has_vectors()};

}  // namespace

bool vector_path() { return use_vectors.load(std::memory_order_relaxed); }

void set_vector_path(bool enabled) { use_vectors = enabled && processor_has_vectors(); }

}  // namespace feedline
