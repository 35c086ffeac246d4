#include "runtime/thread_pool.h"

#include <pthread.h>
#include <signal.h>

#include <algorithm>
#include <exception>
#include <system_error>

#include "runtime/limits.h"
#include "runtime/per_thread.h"

namespace feedline {

struct ThreadPool::Job {
  const Task& task;
  const size_t items;
  const bool urgent;
  std::atomic<size_t> next{0};
  // The rest is guarded by the pool's mutex.
  bool queued = true;
  int threads_inside = 0;
  std::exception_ptr failure{};
  std::condition_variable finished{};
};

ThreadPool::~ThreadPool() {
  cancel();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::cancel() {
  std::lock_guard lock(mutex_);
  cancelled_ = true;
  work_arrived_.notify_all();
}

void ThreadPool::run(size_t items, Priority priority, const Task& task) {
  if (size_ == 0) {
    for (size_t item = 0; item < items; ++item) task(item);
    return;
  }
  Job job{task, items, priority == Priority::kUrgent};
  std::unique_lock lock(mutex_);
  if (cancelled_) throw Cancelled();
  if (std::ssize(threads_) < size_) start_threads();
  jobs_.insert(job.urgent ? jobs_.begin() + urgent_jobs_ : jobs_.end(), &job);
  urgent_jobs_ += job.urgent;
  work_arrived_.notify_all();
  job.finished.wait(lock, [&] { return !job.queued && job.threads_inside == 0; });
  if (job.failure) std::rethrow_exception(job.failure);
  if (cancelled_) throw Cancelled();
}

void ThreadPool::start_threads() {
  // New threads inherit the mask, which keeps Ctrl-C for the interpreter's own threads.
  sigset_t blocked, previous;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  std::exception_ptr failure;
  try {
    while (std::ssize(threads_) < size_) start_thread();
  } catch (...) {
    failure = std::current_exception();
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::start_thread() {
  require_room_for_thread();
  try {
    threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    throw NoThread();
  }
  // Or the next thread's stack could take the room that was found for this one.
  if (!memory_limit().empty()) {
    while (prepared_ < threads_.size()) std::this_thread::yield();
  }
}

void ThreadPool::work() {
  prepare_thread();
  ++prepared_;
  std::unique_lock lock(mutex_);
  while (true) {
    work_arrived_.wait(lock, [&] { return cancelled_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    Job& job = *jobs_.front();
    ++job.threads_inside;
    lock.unlock();
    std::exception_ptr failure;
    try {
      drain(job);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) job.failure = failure;
    if (failure || cancelled_) job.next = job.items;
    if (job.queued && job.next >= job.items) {
      job.queued = false;
      urgent_jobs_ -= job.urgent;
      jobs_.erase(std::find(jobs_.begin(), jobs_.end(), &job));
    }
    if (--job.threads_inside == 0 && !job.queued) job.finished.notify_one();
  }
}

void ThreadPool::drain(Job& job) {
  while (!cancelled_ && (job.urgent || urgent_jobs_ == 0)) {
    const size_t item = job.next++;
    if (item >= job.items) return;
    job.task(item);
  }
}

}  // namespace feedline
