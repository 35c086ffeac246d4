// What the batches of one pass share.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "engine/shared.h"
#include "runtime/arena.h"
#include "runtime/per_thread.h"
#include "runtime/thread_pool.h"

namespace feedline::engine {

class Threads {
 public:
  Threads(int count, Shared& shared)
      : shared_(shared),
        pool_(std::make_unique<ThreadPool>(count)),
        readers_(std::make_unique<ThreadPool>(count ? std::max(count, kFewestReaders) : 0)) {
    prepare_thread();
  }

  // A forked child has none of the threads, and perhaps a locked mutex: it must leave them alone.
  ~Threads() {
    if (::getpid() == owner_) return;
    static_cast<void>(pool_.release());
    static_cast<void>(readers_.release());
  }

  void cancel() {
    if (::getpid() != owner_) return;
    pool_->cancel();
    readers_->cancel();
  }

  Shared& shared() { return shared_; }
  Counters& counters() { return shared_.counters; }
  const std::shared_ptr<SlabPool>& slabs() { return own(slabs_); }
  ThreadPool& pool() { return *own(pool_); }

  // Reads from the page cache are work like any other. Those that wait for a disk or a network get
  // threads of their own, which keep many in flight while the pool goes on decoding.
  ThreadPool& readers() { return *own(readers_); }
  std::atomic<bool> reads_wait{false};

 private:
  static constexpr int kFewestReaders = 16;

  template <class T>
  T& own(T& member) const {
    if (::getpid() == owner_) return member;
    throw std::runtime_error(
        "this batch was begun before a fork; call iter(loader) in this process");
  }

  const pid_t owner_ = ::getpid();
  Shared& shared_;
  std::unique_ptr<ThreadPool> pool_, readers_;
  std::shared_ptr<SlabPool> slabs_ = shared_.slabs();
};

}  // namespace feedline::engine
