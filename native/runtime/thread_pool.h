// The native threads of one pass over the data.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

namespace feedline {

struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("the loader was stopped") {}
};

// Runs the items of several callers' jobs, oldest job first. A thread that finds no item left in
// one job moves on to the next, so one slow sample holds up its own batch and nothing else.
class ThreadPool {
 public:
  // Urgent jobs overtake the others between two items.
  enum class Priority { kNormal, kUrgent };
  using Task = std::function<void(size_t item)>;

  // Threads start with the first job. With none, jobs run on their caller's thread.
  explicit ThreadPool(int threads) : size_(threads) {}
  ~ThreadPool();

  // Blocks until `task` has run for every item. Rethrows a task's exception, or throws Cancelled
  // or NoThread.
  void run(size_t items, Priority priority, const Task& task);

  // Drops all items not yet begun, now and from now on.
  void cancel();
  bool cancelled() const { return cancelled_; }

 private:
  struct Job;

  void start_threads();
  void start_thread();
  void work();
  void drain(Job& job);

  const int size_;
  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::deque<Job*> jobs_;
  std::atomic<int> urgent_jobs_{0};
  std::atomic<bool> cancelled_{false};
  std::atomic<size_t> prepared_{0};
  std::vector<std::thread> threads_;
};

}  // namespace feedline
