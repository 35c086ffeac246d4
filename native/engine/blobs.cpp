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

class RangeReader {
 public:
  RangeReader(const Ranges& ranges, int64_t limit, Arena& arena, const ThreadPool& pool)
      : ranges_(ranges), limit_(limit), arena_(arena), pool_(pool) {}

  ReadResult read(size_t row) {
    ReadResult result = read_once(row);
    for (const auto delay : kRetryDelays) {
      if (!is_transient(result.error) || pool_.cancelled()) break;
      std::this_thread::sleep_for(delay);
      open_name_ = -1;  // a stale handle stays stale
      result = read_once(row);
    }
    return result;
  }

 private:
  ReadResult read_once(size_t row) {
    if (const int64_t start = ranges_.name_starts[row]; start != open_name_) {
      const std::string_view name = ranges_.names.substr(open_name_ = start);
      file_.emplace(path_.assign(ranges_.prefix).append(name.substr(0, name.find('\0'))));
    }
    return file_->read(ranges_.offsets[row], ranges_.lengths[row], limit_, arena_);
  }

  const Ranges& ranges_;
  const int64_t limit_;
  Arena& arena_;
  const ThreadPool& pool_;
  std::string path_;
  std::optional<File> file_;
  int64_t open_name_ = -1;
};

}  // namespace

void Blobs::read(Threads& threads, const Ranges& ranges, int64_t limit) {
  require(ranges.name_starts.size() == size() && ranges.offsets.size() == size() &&
              ranges.lengths.size() == size() && limit >= 0,
          "byte ranges do not match their batch");
  const bool waiting = threads.reads_wait;
  ThreadPool& pool = waiting ? threads.readers() : threads.pool();
  const size_t per_task = waiting ? kRowsPerWaitingTask : kRowsPerTask;
  std::atomic<size_t> sleeps = 0;
  // Urgent, because Python can plan this batch only once it has the headers.
  pool.run(divide_up(size(), per_task), ThreadPool::Priority::kUrgent, [&](size_t task) {
    Stopwatch stopwatch;
    const long slept_before = times_slept();
    RangeReader reader(ranges, limit, arena_, pool);
    for (size_t row = task * per_task; row < std::min(size(), (task + 1) * per_task); ++row) {
      if (ranges.name_starts[row] >= 0) {
        const ReadResult result = reader.read(row);
        blobs_[row] = {result.bytes, result.error, jpeg::parse_header(result.bytes)};
      }
      find_marks(blobs_[row]);
    }
    sleeps += times_slept() - slept_before;
    stopwatch.lap(threads.counters().reading);
  });
  threads.reads_wait = sleeps * 4 > size();
}

// Here rather than in the decoder, since the bytes are still in cache and the store may be on disk.
void Blobs::find_marks(Blob& blob) {
  if (!blob.jpeg || tables_.empty()) return;
  const std::optional<int> stride = marks::storable_stride(*blob.jpeg, blob.bytes.size());
  if (!stride) return;
  blob.key = marks::digest(blob.bytes);
  for (const auto& table : tables_) {
    if ((blob.marks = table->find(*blob.key, blob.jpeg->mcu_count(), *stride, arena_))) return;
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
