#include "engine/render_planes.h"

#include "engine/arguments.h"
#include "engine/workspace.h"
#include "planes/resample.h"
#include "planes/store.h"
#include "planes/warp.h"

namespace feedline::engine {
namespace {

using pixels::DataType;
using pixels::Rect;
using planes::Planes;

struct PlanesWorkspace {
  planes::Resampler resampler;
  Scratch pictures[2], work;
};

// Runs the ops before the store op, at which it leaves `program`. Each op makes only the part that
// the next one reads.
template <class T>
Planes<T> transform(Program& program, const planes::Stored& array, float gain,
                    PlanesWorkspace& workspace) {
  Planes<T> in =
      planes::load<T>(array, {0, 0, array.width, array.height}, gain, workspace.pictures[0]);
  for (; first_op(program) != Op::kStore; program = program.subspan(kStepWidth)) {
    if (first_op(program) == Op::kErase) continue;
    Scratch& memory =
        workspace.pictures[workspace.pictures[0].holds(reinterpret_cast<uint8_t*>(in.data))];
    Arguments arguments = first_arguments(program);
    const auto read_next = [&](int width, int height) {
      return footprint(program.subspan(kStepWidth), width, height);
    };
    if (first_op(program) == Op::kPad) {
      const pixels::Pad step = read_pad_sides(arguments);
      const Rect part =
          read_next(step.left + in.width + step.right, step.top + in.height + step.bottom);
      in = planes::pad(step, {arguments.fill<T>()}, in, part, memory);
      continue;
    }
    if (first_op(program) == Op::kResample) {
      in = workspace.resampler.run(read_resample(arguments), in, memory);
    } else {
      require(first_op(program) == Op::kWarp, "an op needs 8-bit pixels");
      const pixels::Warp step = read_warp_map(arguments);
      in = planes::warp(step, {arguments.fill<T>()}, in, memory, workspace.work);
    }
    in = in.cropped(read_next(in.width, in.height));
  }
  return in;
}

template <class T>
void render_row(Program program, const planes::Stored& array, float gain,
                std::span<const float> factors, pixels::Format format, std::span<uint8_t> out) {
  const WorkspaceGuard<PlanesWorkspace> workspace(int64_t{array.width} * array.height *
                                                  array.channels * sizeof(T) / 3);
  const Planes<T> result = transform<T>(program, array, gain, *workspace);
  const size_t channels = result.channels;
  require(out.size() == pixels::size_of(format.type) * result.width * result.height * channels,
          "a result does not fit its place in the batch");
  if constexpr (std::is_same_v<T, float>) {
    Arguments arguments = first_arguments(program);
    const pixels::Store step = read_store(arguments);
    if (factors.empty()) {
      require(channels <= pixels::kMaxChannels, "further bands need factors");
      planes::store(result, step.scale, step.bias, format, out.data());
    } else {
      require(factors.size() == 2 * channels, "the factors do not match their bands");
      planes::store(result, factors.first(channels), factors.last(channels), format, out.data());
    }
  } else if (format.type == DataType::kUint8) {
    planes::store_classes(result, out.data());
  } else {
    planes::store_classes(result, reinterpret_cast<int64_t*>(out.data()));
  }
}

}  // namespace

planes::Stored part_of(planes::Stored array, const Rect& part) {
  const ptrdiff_t skipped = part.y * array.row_stride + part.x * array.pixel_stride;
  array.data = static_cast<const uint8_t*>(array.data) + skipped * array.bytes;
  array.width = part.width, array.height = part.height;
  return array;
}

void render_footprint(const planes::Stored& footprint, float gain, const Target& target, size_t row,
                      std::span<const float> factors, bool widens) {
  const DataType type = target.format.type;
  const bool classes = type == DataType::kUint8 || type == DataType::kInt64;
  const bool bytes = footprint.bytes == 1 && !footprint.is_signed && !widens;
  const auto render = !classes ? render_row<float>
                      : bytes  ? render_row<uint8_t>
                               : render_row<int64_t>;
  render(target.program(row), footprint, gain, factors, target.format, target.result(row));
}

void render_planes(Threads& threads, const std::vector<planes::Stored>& arrays, float gain,
                   const Target& target, std::span<const float> factors) {
  target.check(arrays.size());
  threads.pool().run(arrays.size(), ThreadPool::Priority::kNormal, [&](size_t row) {
    Stopwatch stopwatch;
    const planes::Stored& array = arrays[row];
    const size_t length = factors.size() / arrays.size();
    render_footprint(part_of(array, footprint(target.program(row), array.width, array.height)),
                     gain, target, row, factors.subspan(row * length, length), false);
    stopwatch.lap(threads.counters().transforming);
  });
}

}  // namespace feedline::engine
