#include "engine/render.h"

#include "engine/arguments.h"
#include "engine/reduction.h"
#include "engine/workspace.h"
#include "jpeg/decoder.h"
#include "pixels/orientation.h"
#include "pixels/rearrange.h"

namespace feedline::engine {
namespace {

using pixels::Rect;

struct Workspace {
  jpeg::Decoder decoder;
  Interpreter interpreter;
  Scratch input;
  pixels::Resampler reduced_resampler;
  Scratch resampled;
};

class Targets {
 public:
  Targets(const std::vector<Target>& targets, size_t rows) : targets_(targets) {
    require(!targets.empty(), "a batch has no target");
    for (const Target& target : targets) target.check(rows);
  }

  int allowed_reduction(size_t row) const {
    int reduction = 8;
    for (const Target& target : targets_)
      reduction = std::min(reduction, engine::allowed_reduction(target.program(row)));
    return reduction;
  }

  // In the pixels that are decoded, of a picture whose full size is given.
  Rect footprint(size_t row, int width, int height, const Reduced& reduced = {}) const {
    Rect all;
    for (const Target& target : targets_) {
      const Rect full = engine::footprint(target.program(row), width, height);
      all = all.united(reduced.factor == 1 ? full
                                           : reduced.first_step(target.program(row)).footprint());
    }
    return all;
  }

  void run(size_t row, const pixels::Window& window, Workspace& workspace,
           const Reduced& reduced = {}) const {
    for (const Target& target : targets_) {
      Program steps = target.program(row);
      pixels::Window in = window;
      if (reduced.factor > 1) {
        in = {workspace.reduced_resampler.run(reduced.first_step(steps), window,
                                              workspace.resampled)};
        steps = steps.subspan(kStepWidth);
      }
      workspace.interpreter.run(steps, target.constants, in, target.format, target.result(row));
    }
  }

 private:
  const std::vector<Target>& targets_;
};

jpeg::Verdict render_jpeg(const Blobs& blobs, size_t row, DecodeOptions options,
                          const Targets& targets, Counters& counters) {
  Stopwatch stopwatch;
  const Blobs::Blob& blob = blobs[row];
  const jpeg::Header& header = *blob.jpeg;
  const auto orientation = pixels::Orientation::from_exif(options.upright ? header.orientation : 1);
  const int factor = options.fast && blob.baseline() ? targets.allowed_reduction(row) : 1;
  const auto reduced = Reduced::of(factor, header.width, header.height, orientation);
  const Rect window = orientation.transposed
                          ? targets.footprint(row, header.height, header.width, reduced)
                          : targets.footprint(row, header.width, header.height, reduced);
  const Rect stored = orientation.to_stored(window, divide_up(header.width, factor),
                                            divide_up(header.height, factor));

  const WorkspaceGuard<Workspace> workspace(int64_t{window.width} * window.height);
  const int stride =
      blob.key ? *marks::storable_stride(header, blob.bytes.size()) : jpeg::mark_stride(header);
  const auto [verdict, image, noted] = workspace->decoder.decode(
      header, {stored, options.channels, factor, options.luma}, blob.marks, stride);
  if (noted) blobs.keep_marks(row, *noted);
  ++(verdict == jpeg::Verdict::kRegular && !noted ? counters.marks_hits : counters.marks_misses);
  stopwatch.lap(counters.decoding);
  if (verdict == jpeg::Verdict::kRegular) {
    targets.run(row, {orientation.apply(image, workspace->input), window.x, window.y}, *workspace,
                reduced);
    stopwatch.lap(counters.transforming);
  }
  return verdict;
}

}  // namespace

void Target::check(size_t rows) const {
  require(offsets.size() == rows + 1 && offsets.front() >= 0 && std::ranges::is_sorted(offsets) &&
              offsets.back() <= std::ssize(memory),
          "a target does not match its batch");
}

void render_jpegs(Threads& threads, const Blobs& blobs, DecodeOptions options,
                  const std::vector<Target>& all_targets, std::span<jpeg::Verdict> verdicts) {
  require(options.channels == 1 || options.channels == 3 || options.channels == 4,
          "no such colour mode");
  require(verdicts.size() == blobs.size(), "verdicts do not match their batch");
  const Targets targets(all_targets, blobs.size());
  threads.pool().run(blobs.size(), ThreadPool::Priority::kNormal, [&](size_t row) {
    verdicts[row] = blobs[row].jpeg ? render_jpeg(blobs, row, options, targets, threads.counters())
                                    : jpeg::Verdict::kIrregular;
  });
}

void render_pixels(Threads& threads, const Pixels& images, const std::vector<Target>& all_targets) {
  const size_t rows = images.offsets.size();
  const int channels = images.pixel_bytes;
  require(images.heights.size() == rows && images.widths.size() == rows && images.channels >= 1 &&
              images.channels <= channels && channels <= pixels::kMaxChannels,
          "images do not match their batch");
  const Targets targets(all_targets, rows);
  threads.pool().run(rows, ThreadPool::Priority::kNormal, [&](size_t row) {
    Stopwatch stopwatch;
    const int64_t offset = images.offsets[row], height = images.heights[row],
                  width = images.widths[row];
    require(std::min(height, width) >= 1 && std::max(height, width) <= Arguments::kLongestSide &&
                offset >= 0 && height * width * channels <= std::ssize(images.memory) - offset,
            "an image lies outside its memory");
    const Rect window = targets.footprint(row, static_cast<int>(width), static_cast<int>(height));
    const WorkspaceGuard<Workspace> workspace(int64_t{window.width} * window.height);
    auto planar = pixels::Image::allocate(workspace->input, window.width, window.height, channels);
    pixels::deinterleave(&images.memory[offset + (window.y * width + window.x) * channels],
                         width * channels, planar);
    planar.channels = images.channels;
    targets.run(row, {planar, window.x, window.y}, *workspace);
    stopwatch.lap(threads.counters().transforming);
  });
}

void store_rows(Bytes table, size_t width, std::span<const int64_t> rows, float scale,
                std::span<float> out) {
  constexpr size_t kRowsAhead = 2, kCacheLine = 64, kSlack = pixels::Image::kReadSlack;
  const auto exists = [&](int64_t row) { return static_cast<size_t>(row) < table.size() / width; };
  require(width > 0 && out.size() == rows.size() * width && std::ranges::all_of(rows, exists),
          "rows do not match their table");
  pixels::Pattern pattern{};
  std::ranges::fill(pattern.scale, scale);
  Scratch padded;
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint8_t* next = &table[rows[std::min(i + kRowsAhead, rows.size() - 1)] * width];
    for (size_t at = 0; at < width; at += kCacheLine) __builtin_prefetch(next + at);
    const uint8_t* row = &table[rows[i] * width];
    if ((rows[i] + 1) * width + kSlack > table.size()) {
      row = static_cast<uint8_t*>(std::memcpy(padded.reserve(width + kSlack), row, width));
    }
    pixels::convert(row, width, pattern, pixels::DataType::kFloat32, &out[i * width]);
  }
}

}  // namespace feedline::engine
