#include "runtime/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace feedline {

bool is_transient(int error) {
  constexpr int kTransient[] = {EIO,        EAGAIN,   EINTR,        ESTALE, ETIMEDOUT,
                                ECONNRESET, ENOTCONN, EHOSTUNREACH, EMFILE, ENFILE};
  return error > 0 && std::ranges::count(kTransient, error);
}

// O_NONBLOCK: opening a named pipe would otherwise wait for a writer for ever.
File::File(const std::string& path)
    : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status;
  if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) {
    error_ = errno;
  } else if (!S_ISREG(status.st_mode)) {
    error_ = S_ISDIR(status.st_mode) ? EISDIR : int{kNotAFile};
  } else {
    size_ = status.st_size;
  }
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

ReadResult File::read(int64_t offset, int64_t length, int64_t limit, Arena& arena) const {
  if (error_) return {{}, error_};
  if (offset < 0 || offset > size_) return {{}, kEndedEarly};
  if (length == kWhole) length = size_ - offset;
  if (length < 0 || length > size_ - offset) return {{}, kEndedEarly};
  length = std::min(length, limit);
  if (length > kLongestRange) return {{}, kTooLarge};

  uint8_t* data = arena.allocate(length);
  for (int64_t done = 0; done < length;) {
    const ssize_t got = ::pread(descriptor_, data + done, length - done, offset + done);
    if (got == 0) return {{}, kEndedEarly};
    if (got < 0 && errno != EINTR) return {{}, errno};
    done += std::max<ssize_t>(got, 0);
  }
  return {{data, static_cast<size_t>(length)}};
}

}  // namespace feedline
