#include "audio/messages.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <new>

namespace feedline::audio {
namespace {

struct Caught {
  bool active;
  size_t size;
  char text[240];
};

thread_local Caught caught;

#ifdef __GLIBC__
std::atomic<FILE*> original;
int catching_threads = 0;

ssize_t keep_or_pass_on(void*, const char* text, size_t size) {
  if (!caught.active) return std::fwrite(text, 1, size, original);
  const size_t kept = std::min(size, sizeof caught.text - caught.size);
  std::copy_n(text, kept, caught.text + caught.size);
  caught.size += kept;
  return size;
}

// It is never closed, since another thread may still be writing to it.
FILE* filter() {
  static FILE* const stream = [] {
    FILE* made = fopencookie(nullptr, "w", {nullptr, keep_or_pass_on, nullptr, nullptr});
    if (!made) throw std::bad_alloc();
    std::setvbuf(made, nullptr, _IONBF, 0);
    made->_fileno = fileno(stderr);  // for code that asks for it, such as Python's fault handler
    return made;
  }();
  return stream;
}

void count_thread(int change) {
  if (stderr != filter()) original = stderr;
  catching_threads += change;
  stderr = catching_threads ? filter() : original.load();
}
#else
void count_thread(int) {}
#endif

}  // namespace

void start_catching_messages() {
  if (!caught.active) count_thread(1);
  caught.active = true;
  caught.size = 0;
}

std::string stop_catching_messages() {
  if (caught.active) count_thread(-1);
  caught.active = false;
  return {caught.text, caught.size};
}

}  // namespace feedline::audio
