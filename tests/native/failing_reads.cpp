// Preloaded into a process, makes the first FAILED_READS reads of files named *.jpg fail with EIO.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

extern "C" ssize_t pread(int descriptor, void* buffer, size_t size, off_t offset) {
  static const auto real = reinterpret_cast<decltype(&pread)>(::dlsym(RTLD_NEXT, "pread"));
  static std::atomic<int> failures{std::atoi(std::getenv("FAILED_READS"))};
  const auto file = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  if (file.extension() != ".jpg" || failures-- <= 0) return real(descriptor, buffer, size, offset);
  errno = EIO;
  return -1;
}
