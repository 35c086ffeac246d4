#include "runtime/limits.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <optional>

namespace feedline {
namespace {

constexpr size_t kUsualStack = 8 << 20, kSpareBytes = 8 << 20;

std::optional<rlim_t> limit_of(int resource) {
  rlimit limit;
  if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  return limit.rlim_cur;
}

std::string thread_limits() {
  const std::string memory = memory_limit();
  const auto count = limit_of(RLIMIT_NPROC);
  return (memory.empty() ? "" : memory + ", and ") + "threads are limited by " +
         (count ? "ulimit -u (" + std::to_string(*count) + ") and " : "") +
         "the container's pids.max";
}

}  // namespace

std::string memory_limit() {
  const auto space = limit_of(RLIMIT_AS), data = limit_of(RLIMIT_DATA);
  if (!space && !data) return {};
  const bool by_space = space && (!data || *space <= *data);
  const std::string size = std::to_string((by_space ? *space : *data) >> 20) + " MiB";
  return by_space ? "the address space is limited to " + size + " (ulimit -v)"
                  : "the data segment is limited to " + size + " (ulimit -d)";
}

NoThread::NoThread()
    : std::runtime_error("cannot start another thread: " + thread_limits() +
                         "; pass fewer threads= or raise the limit") {}

void require_room_for_thread() {
  if (memory_limit().empty()) return;
  const size_t size = limit_of(RLIMIT_STACK).value_or(kUsualStack) + kSpareBytes;
  void* room = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) throw NoThread();
  ::munmap(room, size);
}

}  // namespace feedline
