// What the native threads have done for one loader.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace feedline::engine {

struct Counters {
  using Counter = std::atomic<int64_t>;

  Counter reading{0}, decoding{0}, transforming{0};  // nanoseconds, summed over threads
  Counter marks_hits{0}, marks_misses{0};
};

class Stopwatch {
 public:
  // Adds the time since the last lap, or since the start.
  void lap(Counters::Counter& total) {
    const auto now = std::chrono::steady_clock::now();
    total.fetch_add(std::chrono::nanoseconds(now - last_).count(), std::memory_order_relaxed);
    last_ = now;
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace feedline::engine
