// Drives the thread pool as the loader does, for ThreadSanitizer to watch.
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "runtime/thread_pool.h"

namespace {

using feedline::Cancelled;
using feedline::ThreadPool;
using Priority = ThreadPool::Priority;

constexpr int kCallers = 4;
constexpr int kRounds = 100;

void check(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "broken: %s\n", rule);
  std::abort();
}

void on_each_caller(const std::function<void(int caller)>& body) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < kCallers; ++caller) callers.emplace_back(body, caller);
}

Priority priority_of(int number) { return number % 2 ? Priority::kUrgent : Priority::kNormal; }

// The counts are not atomic, so a race shows if an item runs twice or `run` returns too early.
void every_item_runs_once(int threads) {
  ThreadPool pool(threads);
  on_each_caller([&](int caller) {
    for (int round = 0; round < kRounds; ++round) {
      std::vector<int> runs((round * 7 + caller) % 50);
      pool.run(runs.size(), priority_of(round + caller), [&](size_t item) { ++runs[item]; });
      for (int count : runs) check(count == 1, "each item runs once");
    }
  });
}

void a_failure_reaches_only_its_own_caller(int threads) {
  ThreadPool pool(threads);
  on_each_caller([&](int caller) {
    for (int round = 0; round < kRounds; ++round) {
      const bool fails = (round + caller) % 3 == 0;
      std::vector<int> runs(20);
      int thrower = -1;
      try {
        pool.run(runs.size(), priority_of(round), [&](size_t item) {
          ++runs[item];
          if (fails && item % 5 == 4) throw caller;
        });
      } catch (int thrown) {
        thrower = thrown;
      }
      check(thrower == (fails ? caller : -1), "a job gets its own exception");
      check(fails || std::reduce(runs.begin(), runs.end()) == 20, "other jobs are completed");
    }
  });
}

void cancelling_releases_every_caller(int threads) {
  for (int round = 0; round < kRounds; ++round) {
    ThreadPool pool(threads);
    std::atomic<int> done{0};
    std::jthread canceller([&] {
      while (done < round) std::this_thread::yield();
      pool.cancel();
    });
    on_each_caller([&](int caller) {
      try {
        while (true) {
          std::vector<int> runs(16);
          pool.run(runs.size(), priority_of(caller), [&](size_t item) { ++runs[item], ++done; });
          for (int count : runs) check(count == 1, "a job that returns is complete");
        }
      } catch (const Cancelled&) {
      }
    });
  }
}

}  // namespace

int main() {
  for (int threads : {0, 1, 3, 8}) {
    every_item_runs_once(threads);
    a_failure_reaches_only_its_own_caller(threads);
    if (threads) cancelling_releases_every_caller(threads);
  }
  std::puts("clean");
}
