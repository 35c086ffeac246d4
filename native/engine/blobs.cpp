#include "engine/blobs.h"

#include <algorithm>

#include "engine/arguments.h"
#include "runtime/file.h"

namespace feedline::engine {
namespace {

// Neighbouring rows are read together, so that records of one container share an open file.
constexpr size_t kRowsPerTask = 8;

std::string path_of(const Ranges& ranges, int64_t name_start) {
  const std::string_view name = ranges.names.substr(name_start);
  return std::string(ranges.prefix).append(name.substr(0, name.find('\0')));
}

}  // namespace

void Blobs::read(Threads& threads, const Ranges& ranges, int64_t limit) {
  require(ranges.name_starts.size() == size() && ranges.offsets.size() == size() &&
              ranges.lengths.size() == size() && limit >= 0,
          "byte ranges do not match their batch");
  // Urgent, because Python can plan this batch only once it has the headers.
  threads.pool().run(
      divide_up(size(), kRowsPerTask), ThreadPool::Priority::kUrgent, [&](size_t task) {
        std::optional<File> file;
        int64_t open_name = -1;
        for (size_t row = task * kRowsPerTask; row < std::min(size(), (task + 1) * kRowsPerTask);
             ++row) {
          const int64_t name = ranges.name_starts[row];
          if (name < 0) continue;
          if (name != open_name) file.emplace(path_of(ranges, open_name = name));
          const ReadResult result =
              file->read(ranges.offsets[row], ranges.lengths[row], limit, arena_);
          blobs_[row] = {result.bytes, result.error, jpeg::parse_header(result.bytes)};
        }
      });
}

void Blobs::copy_in(size_t row, Bytes bytes) {
  uint8_t* copy = arena_.allocate(bytes.size());
  std::ranges::copy(bytes, copy);
  const Bytes own{copy, bytes.size()};
  blobs_.at(row) = {own, 0, jpeg::parse_header(own)};
}

}  // namespace feedline::engine
