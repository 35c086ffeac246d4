#include "engine/staging.h"

#include "engine/arguments.h"
#include "engine/program.h"
#include "runtime/per_thread.h"

namespace feedline::engine {
namespace {

constexpr size_t kPartsPerTask = 32;

Bytes pack_taps(const pixels::Axis& axis, const pixels::Filter& filter, Arena& arena,
                StagedTaps& staged) {
  auto& taps = per_thread<pixels::Taps>();
  if (axis.scaled()) taps.compute(axis, filter);
  const int count = axis.count, width = axis.scaled() ? std::ranges::max(taps.used) : 1;
  const int last_start = pixels::footprint(axis, filter).size() - width;
  staged.width = width;
  const size_t size = sizeof(int32_t) * count * (1 + width);
  uint8_t* const table = arena.allocate(size);
  const auto put = [&](int row, int output, int32_t value) {
    std::memcpy(table + sizeof value * (size_t{1} * row * count + output), &value, sizeof value);
  };
  for (int i = 0; i < count; ++i) {
    if (!axis.scaled()) {
      put(0, i, axis.reversed ? count - 1 - i : i);
      put(1, i, 1 << pixels::Taps::kBits);
      continue;
    }
    // Near the far edge the unused taps go first, so that the kernel needs no bounds.
    const int idle = std::max(taps.first[i] - last_start, 0);
    put(0, i, taps.first[i] - idle);
    for (int k = 0; k < width; ++k) {
      put(1 + k, i, k < idle ? 0 : taps.weight(static_cast<size_t>(i) * taps.width + k - idle));
    }
  }
  return {table, size};
}

}  // namespace

size_t Staging::reserve(size_t bytes) {
  const size_t at = size();
  size_ = at + bytes;
  return at;
}

size_t Staging::add(Bytes bytes, size_t alignment) {
  const size_t at = round_up(size_, alignment);
  size_ = at + bytes.size();
  if (!bytes.empty()) parts_.push_back({at, bytes});
  return at;
}

void Staging::add_filters(std::span<const double> steps, std::span<StagedFilter> filters) {
  require(steps.size() == filters.size() * kStepWidth, "filters do not match their steps");
  std::vector<std::pair<Bytes, Bytes>> packed(filters.size());
  threads_.pool().run(filters.size(), ThreadPool::Priority::kNormal, [&](size_t i) {
    Stopwatch stopwatch;
    Arguments arguments(steps.subspan(i * kStepWidth + 1));
    const pixels::Resample step = read_resample(arguments);
    const pixels::Rect part = step.footprint();
    StagedFilter& filter = filters[i];
    filter = {part.y, part.x, step.goes_down_first(), {}, {}};
    packed[i] = {pack_taps(step.y, step.filter, arena_, filter.down),
                 pack_taps(step.x, step.filter, arena_, filter.across)};
    stopwatch.lap(threads_.counters().transforming);
  });
  for (size_t i = 0; i < filters.size(); ++i) {
    filters[i].down.at = add(packed[i].first);
    filters[i].across.at = add(packed[i].second);
  }
}

void Staging::write(std::span<uint8_t> out) const {
  require(out.size() >= size(), "the staged bytes do not fit their buffer");
  const size_t tasks = divide_up(parts_.size(), kPartsPerTask);
  // Urgent, since the GPU can start on this batch as soon as it is done.
  threads_.pool().run(tasks, ThreadPool::Priority::kUrgent, [&](size_t task) {
    const size_t end = std::min(parts_.size(), (task + 1) * kPartsPerTask);
    for (size_t i = task * kPartsPerTask; i < end; ++i) {
      std::ranges::copy(parts_[i].bytes, out.begin() + parts_[i].at);
    }
  });
}

}  // namespace feedline::engine
