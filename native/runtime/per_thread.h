// Thread-local objects that cannot end the process. The C library allocates a thread's storage, and
// notes each destructor, on first use, and aborts if there is no memory for that.
#pragma once

#include <exception>
#include <memory>
#include <vector>

namespace feedline {

inline std::vector<std::shared_ptr<void>>& kept_by_thread() {
  thread_local std::vector<std::shared_ptr<void>> kept;
  return kept;
}

// Takes the storage that this thread needs, also for throwing std::bad_alloc, while there is
// memory.
inline void prepare_thread() {
  [[maybe_unused]] volatile size_t touched = kept_by_thread().size() + std::uncaught_exceptions();
}

// The calling thread's own T.
template <class T>
T& per_thread() {
  thread_local T* own = nullptr;
  if (!own) own = static_cast<T*>(kept_by_thread().emplace_back(std::make_shared<T>()).get());
  return *own;
}

}  // namespace feedline
