#include "engine/render.h"

#include "engine/arguments.h"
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
};

// Lends the thread's workspace to one sample. After a huge one it is dropped, with its memory.
class Lease {
 public:
  explicit Lease(const Rect& window) : huge_(int64_t{window.width} * window.height > kHugePixels) {
    if (!workspace_) workspace_ = std::make_unique<Workspace>();
  }
  ~Lease() {
    if (huge_) workspace_.reset();
  }
  Workspace* operator->() const { return workspace_.get(); }

 private:
  static constexpr int64_t kHugePixels = 32'000'000;
  static inline thread_local std::unique_ptr<Workspace> workspace_;
  const bool huge_;
};

class Targets {
 public:
  Targets(const std::vector<Target>& targets, size_t rows) : targets_(targets), rows_(rows) {
    require(!targets.empty(), "a batch has no target");
    for (const Target& target : targets) {
      require(target.offsets.size() == rows + 1 && target.offsets.front() >= 0 &&
                  std::ranges::is_sorted(target.offsets) &&
                  target.offsets.back() <= std::ssize(target.memory),
              "a target does not match its batch");
    }
  }

  Rect footprint(size_t row, int width, int height) const {
    Rect all;
    for (const Target& target : targets_)
      all = all.united(engine::footprint(program(target, row), width, height));
    return all;
  }

  void run(size_t row, const pixels::Window& window, Interpreter& interpreter) const {
    for (const Target& target : targets_) {
      const int64_t begin = target.offsets[row], end = target.offsets[row + 1];
      interpreter.run(program(target, row), target.constants, window, target.format,
                      target.memory.subspan(begin, end - begin));
    }
  }

 private:
  Program program(const Target& target, size_t row) const {
    const size_t length = target.programs.size() / rows_;
    return target.programs.subspan(row * length, length);
  }

  const std::vector<Target>& targets_;
  const size_t rows_;
};

jpeg::Verdict render_jpeg(const jpeg::Header& header, DecodeOptions options, const Targets& targets,
                          size_t row) {
  const auto orientation = pixels::Orientation::from_exif(options.upright ? header.orientation : 1);
  const Rect window = orientation.transposed ? targets.footprint(row, header.height, header.width)
                                             : targets.footprint(row, header.width, header.height);
  const Lease workspace(window);
  const auto [verdict, stored] = workspace->decoder.decode(
      header, orientation.to_stored(window, header.width, header.height), options.channels);
  if (verdict == jpeg::Verdict::kRegular) {
    targets.run(row, {orientation.apply(stored, workspace->input), window.x, window.y},
                workspace->interpreter);
  }
  return verdict;
}

}  // namespace

void render_jpegs(Threads& threads, const Blobs& blobs, DecodeOptions options,
                  const std::vector<Target>& all_targets, std::span<jpeg::Verdict> verdicts) {
  require(options.channels == 1 || options.channels == 3 || options.channels == 4,
          "no such colour mode");
  require(verdicts.size() == blobs.size(), "verdicts do not match their batch");
  const Targets targets(all_targets, blobs.size());
  threads.pool().run(blobs.size(), ThreadPool::Priority::kNormal, [&](size_t row) {
    const auto& header = blobs[row].jpeg;
    verdicts[row] =
        header ? render_jpeg(*header, options, targets, row) : jpeg::Verdict::kIrregular;
  });
}

void render_pixels(Threads& threads, const Pixels& images, const std::vector<Target>& all_targets) {
  const size_t rows = images.offsets.size();
  const int channels = images.channels;
  require(images.heights.size() == rows && images.widths.size() == rows && channels >= 1 &&
              channels <= pixels::kMaxChannels,
          "images do not match their batch");
  const Targets targets(all_targets, rows);
  threads.pool().run(rows, ThreadPool::Priority::kNormal, [&](size_t row) {
    const int64_t offset = images.offsets[row], height = images.heights[row],
                  width = images.widths[row];
    require(std::min(height, width) >= 1 && std::max(height, width) <= Arguments::kLongestSide &&
                offset >= 0 && height * width * channels <= std::ssize(images.memory) - offset,
            "an image lies outside its memory");
    const Rect window = targets.footprint(row, static_cast<int>(width), static_cast<int>(height));
    const Lease workspace(window);
    const auto planar =
        pixels::Image::allocate(workspace->input, window.width, window.height, channels);
    pixels::deinterleave(&images.memory[offset + (window.y * width + window.x) * channels],
                         width * channels, planar);
    targets.run(row, {planar, window.x, window.y}, workspace->interpreter);
  });
}

}  // namespace feedline::engine
