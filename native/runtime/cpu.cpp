#include "runtime/cpu.h"

#include <algorithm>
#include <atomic>

#if FEEDLINE_X86
#include <cpuid.h>
#elif FEEDLINE_ARM && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace feedline {
namespace {

Path detect_path() {
#if FEEDLINE_X86
  unsigned a, b, c, d;
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2")) return Path::kPortable;
  const bool avx2 = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C) && (c & bit_MOVBE) &&
                    __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
  if (!avx2) return Path::kSse4;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vnni");
  return avx512 ? Path::kAvx512 : Path::kAvx2;
#elif FEEDLINE_ARM && defined(__ARM_FEATURE_CRC32)
  return Path::kNeon;
#elif FEEDLINE_ARM && defined(__linux__)
  // NEON is always there. The path's CRC instructions are optional before ARMv8.1.
  return getauxval(AT_HWCAP) & HWCAP_CRC32 ? Path::kNeon : Path::kPortable;
#else
  return Path::kPortable;
#endif
}

const Path fastest = detect_path();
std::atomic<Path> chosen{fastest};

}  // namespace

Path fastest_path() { return fastest; }

Path path() { return chosen.load(std::memory_order_relaxed); }

void set_path(Path wanted) { chosen = std::min(wanted, fastest); }

bool vector_path() {
#if FEEDLINE_X86
  return path() >= Path::kAvx2;
#else
  return path() == Path::kNeon;
#endif
}

void set_vector_path(bool enabled) { set_path(enabled ? fastest : Path::kPortable); }

}  // namespace feedline
