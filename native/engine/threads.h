// What the batches of one pass share.
#pragma once

#include <unistd.h>

#include <memory>

#include "engine/counters.h"
#include "runtime/arena.h"
#include "runtime/thread_pool.h"

namespace feedline::engine {

class Threads {
 public:
  Threads(int count, Counters& counters)
      : counters_(counters), pool_(std::make_unique<ThreadPool>(count)) {}

  // A forked child has none of the threads, and perhaps a locked mutex: it must leave them alone.
  ~Threads() {
    if (::getpid() != owner_) static_cast<void>(pool_.release());
  }

  void cancel() {
    if (::getpid() == owner_) pool_->cancel();
  }

  Counters& counters() { return counters_; }
  ThreadPool& pool() { return *pool_; }
  const std::shared_ptr<SlabPool>& slabs() { return slabs_; }

 private:
  const pid_t owner_ = ::getpid();
  Counters& counters_;
  std::unique_ptr<ThreadPool> pool_;
  std::shared_ptr<SlabPool> slabs_ = std::make_shared<SlabPool>();
};

}  // namespace feedline::engine
