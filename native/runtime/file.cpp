#include "runtime/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <new>

namespace feedline {
namespace {

int64_t nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

Stamp stamp_of(const struct stat& status) {
#ifdef __APPLE__
  const timespec mtime = status.st_mtimespec, ctime = status.st_ctimespec;
#else
  const timespec mtime = status.st_mtim, ctime = status.st_ctim;
#endif
  return {status.st_size, nanoseconds(mtime), nanoseconds(ctime),
          static_cast<int64_t>(status.st_ino)};
}

}  // namespace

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

  uint8_t* data;
  try {
    data = arena.allocate(length);
  } catch (const std::bad_alloc&) {
    return {{}, ENOMEM};
  }
  for (int64_t done = 0; done < length;) {
    const ssize_t got = ::pread(descriptor_, data + done, length - done, offset + done);
    if (got == 0) return {{}, kEndedEarly};
    if (got < 0 && errno != EINTR) return {{}, errno};
    done += std::max<ssize_t>(got, 0);
  }
  return {{data, static_cast<size_t>(length)}};
}

bool File::differs_from(const Stamp& stamp) const {
  if (error_ || stamp.size < 0) return false;
  struct stat status;
  if (::fstat(descriptor_, &status) != 0) return true;
  const Stamp now = stamp_of(status);
  // chmod and a new link move only the ctime. FUSE and FAT may renumber an untouched file.
  const bool same_file = stamp.inode == 0 || now.inode == stamp.inode || now.ctime == stamp.ctime;
  return !same_file || now.size != stamp.size || now.mtime != stamp.mtime;
}

}  // namespace feedline
