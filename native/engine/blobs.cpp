#include "engine/blobs.h"

#include <sys/resource.h>

#include <algorithm>
#include <thread>

#include "runtime/require.h"

namespace feedline::engine {
namespace {

// Neighbouring rows are read together, so that records of one container share an open file.
constexpr size_t kRowsPerTask = 8, kRowsPerWaitingTask = 2;

constexpr std::chrono::milliseconds kRetryDelays[] = {
    std::chrono::milliseconds(20), std::chrono::milliseconds(150), std::chrono::milliseconds(800)};

// How often this thread has gone to sleep. It shows waiting on any file system, in open as in read.
long times_slept() {
#ifdef RUSAGE_THREAD
  rusage usage;
  if (::getrusage(RUSAGE_THREAD, &usage) == 0) return usage.ru_nvcsw;
#endif
  return 0;
}

// Reads rows that all lie in one file.
class RangeReader {
 public:
  RangeReader(const std::string& path, int64_t limit, Arena& arena, const ThreadPool& pool)
      : path_(path), limit_(limit), arena_(arena), pool_(pool), file_(std::in_place, path) {}

  ReadResult read(int64_t offset, int64_t length) {
    ReadResult result = file_->read(offset, length, limit_, arena_);
    for (const auto delay : kRetryDelays) {
      if (!is_transient(result.error) || pool_.cancelled()) break;
      std::this_thread::sleep_for(delay);
      file_.emplace(path_);  // a stale handle stays stale
      result = file_->read(offset, length, limit_, arena_);
    }
    return result;
  }

  const File& file() const { return *file_; }

 private:
  const std::string& path_;
  const int64_t limit_;
  Arena& arena_;
  const ThreadPool& pool_;
  std::optional<File> file_;
};

}  // namespace

void Blobs::read(Threads& threads, const Ranges& ranges, int64_t limit) {
  require(ranges.name_starts.size() == size() && ranges.offsets.size() == size() &&
              ranges.lengths.size() == size() && limit >= 0 &&
              (ranges.stamps.empty() || ranges.stamps.size() == size()),
          "byte ranges do not match their batch");
  const bool waiting = threads.reads_wait;
  ThreadPool& pool = waiting ? threads.readers() : threads.pool();
  const size_t per_task = waiting ? kRowsPerWaitingTask : kRowsPerTask;
  std::atomic<size_t> sleeps = 0;
  // Urgent, because Python can plan this batch only once it has the headers.
  pool.run(divide_up(size(), per_task), ThreadPool::Priority::kUrgent, [&](size_t task) {
    Stopwatch stopwatch;
    const long slept_before = times_slept();
    read_rows(ranges, task * per_task, std::min(size(), (task + 1) * per_task), limit, pool);
    sleeps += times_slept() - slept_before;
    stopwatch.lap(threads.counters().reading);
  });
  threads.reads_wait = sleeps * 4 > size();
}

void Blobs::read_rows(const Ranges& ranges, size_t first, size_t end, int64_t limit,
                      const ThreadPool& pool) {
  std::string path;
  for (size_t row = first; row < end;) {
    const int64_t start = ranges.name_starts[row];
    if (start < 0) {
      find_marks(blobs_[row++]);
      continue;
    }
    const std::string_view name = ranges.names.substr(start);
    path.assign(ranges.prefix).append(name.substr(0, name.find('\0')));
    RangeReader reader(path, limit, arena_, pool);
    const size_t run = row;
    for (; row < end && ranges.name_starts[row] == start; ++row) {
      const ReadResult result = reader.read(ranges.offsets[row], ranges.lengths[row]);
      blobs_[row] = {result.bytes, result.error, jpeg::parse_header(result.bytes)};
      find_marks(blobs_[row]);
    }
    // After the reads, so that it also shows a file that was overwritten during them.
    if (!ranges.stamps.empty() && reader.file().differs_from(ranges.stamps[run])) {
      std::fill(blobs_.begin() + run, blobs_.begin() + row, Blob{{}, kChanged, std::nullopt});
    }
  }
}

// Here rather than in the decoder, since the bytes are still in cache and the store may be on disk.
void Blobs::find_marks(Blob& blob) {
  if (!blob.jpeg || tables_.empty()) return;
  const std::optional<int> stride = marks::storable_stride(*blob.jpeg, blob.bytes.size());
  if (!stride) return;
  blob.key = marks::digest(blob.bytes);
  const jpeg::Steps steps = jpeg::Steps::of(*blob.jpeg);
  for (const auto& table : tables_) {
    if ((blob.marks = table->find(*blob.key, steps, *stride, arena_))) return;
  }
}

void Blobs::keep_marks(size_t row, const jpeg::Marks& marks) const {
  if (const auto& key = blobs_[row].key) tables_.front()->add(*key, marks);
}

void Blobs::copy_in(size_t row, Bytes bytes) {
  uint8_t* copy = arena_.allocate(bytes.size());
  std::ranges::copy(bytes, copy);
  const Bytes own{copy, bytes.size()};
  blobs_.at(row) = {own, 0, jpeg::parse_header(own)};
}

}  // namespace feedline::engine
