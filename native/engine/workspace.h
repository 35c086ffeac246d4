// A thread's working memory, which it keeps from sample to sample.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/per_thread.h"

namespace feedline::engine {

// Lends the thread's workspace to one sample. After a huge one it is dropped, with its memory.
template <class Workspace>
class WorkspaceGuard {
 public:
  explicit WorkspaceGuard(int64_t pixels) : huge_(pixels > kHugePixels) {
    if (!workspace_) workspace_ = std::make_unique<Workspace>();
  }
  ~WorkspaceGuard() {
    if (huge_) workspace_.reset();
  }
  Workspace& operator*() const { return *workspace_; }
  Workspace* operator->() const { return workspace_.get(); }

 private:
  static constexpr int64_t kHugePixels = 32'000'000;
  std::unique_ptr<Workspace>& workspace_ = per_thread<std::unique_ptr<Workspace>>();
  const bool huge_;
};

}  // namespace feedline::engine
