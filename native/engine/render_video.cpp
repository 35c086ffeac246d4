#include "engine/render_video.h"

#include "engine/workspace.h"
#include "jpeg/color.h"
#include "pixels/rearrange.h"
#include "runtime/require.h"

namespace feedline::engine {
namespace {

using pixels::Image;
using pixels::Rect;

struct Workspace {
  Interpreter interpreter;
  Scratch rgb, gray, upright;
};

Image to_rgb(const video::Picture& picture, const Rect& part, Scratch& memory) {
  if (const auto* planes = std::get_if<pixels::YuvPlanes>(&picture))
    return pixels::yuv_to_rgb(*planes, part, memory);
  const auto& [data, stride] = std::get<video::PackedRgb>(picture);
  const Image out = Image::allocate(memory, part.width, part.height, 3);
  pixels::deinterleave(data + part.y * stride + part.x * 3, stride, out);
  return out;
}

Image to_gray(const Image& rgb, Scratch& memory) {
  const Image out = Image::allocate(memory, rgb.width, rgb.height, 1);
  for (int y = 0; y < rgb.height; ++y)
    jpeg::to_gray({rgb.row(0, y), rgb.row(1, y), rgb.row(2, y)}, out.row(0, y), rgb.width);
  return out;
}

}  // namespace

FrameRenderer::FrameRenderer(std::vector<Target> targets, std::span<const Wanted> wanted, int width,
                             int height, int orientation, int channels)
    : Receiver(width, height),
      targets_(std::move(targets)),
      wanted_(wanted.begin(), wanted.end()),
      done_(wanted.size()),
      orientation_(pixels::Orientation::from_exif(orientation)),
      channels_(channels) {
  require(width > 0 && height > 0 && (channels == 1 || channels == 3), "frames have no such form");
  for (const Target& target : targets_) target.check(target.offsets.size() - 1);
  for (const auto& [key, target, row] : wanted) {
    require(target >= 0 && target < std::ssize(targets_) && row >= 0 &&
                row + 1 < std::ssize(targets_[target].offsets),
            "a frame has no place in its batch");
  }
  std::ranges::sort(wanted_, {}, &Wanted::key);
}

bool FrameRenderer::wants(int64_t key) const {
  const auto first = std::ranges::lower_bound(wanted_, key, {}, &Wanted::key);
  return first != wanted_.end() && first->key == key && !done_[first - wanted_.begin()];
}

void FrameRenderer::take(int64_t key, const video::Picture& picture) {
  Stopwatch stopwatch;
  // Not equal_range, whose subrange clang 14 cannot compile with GCC's library.
  const std::span own(std::ranges::lower_bound(wanted_, key, {}, &Wanted::key),
                      std::ranges::upper_bound(wanted_, key, {}, &Wanted::key));
  if (own.empty()) return;
  const bool turned = orientation_.transposed;
  Rect window;
  for (const Wanted& each : own) {
    window = window.united(footprint(targets_[each.target].program(each.row),
                                     turned ? height : width, turned ? width : height));
  }
  const WorkspaceGuard<Workspace> workspace(int64_t{window.width} * window.height);
  Image image = to_rgb(picture, orientation_.to_stored(window, width, height), workspace->rgb);
  if (channels_ == 1) image = to_gray(image, workspace->gray);
  const pixels::Window in{orientation_.apply(image, workspace->upright), window.x, window.y};
  for (const Wanted& each : own) {
    const Target& target = targets_[each.target];
    workspace->interpreter.run(target.program(each.row), target.constants, in, target.format,
                               target.result(each.row));
    done_[&each - wanted_.data()] = true;
  }
  stopwatch.lap(busy);
}

std::vector<int64_t> FrameRenderer::missing() const {
  std::vector<int64_t> keys;
  for (size_t at = 0; at < wanted_.size(); ++at) {
    if (!done_[at]) keys.push_back(wanted_[at].key);
  }
  return keys;
}

// Follows each cycle of the permutation, so that every plane is copied once.
void put_channels_first(std::span<uint8_t> clip, size_t frames, size_t channels) {
  const size_t planes = frames * channels;
  require(planes > 0 && clip.size() % planes == 0, "a clip does not fit its memory");
  const size_t size = clip.size() / planes;
  const auto source_of = [&](size_t plane) { return plane % frames * channels + plane / frames; };
  std::vector<bool> placed(planes);
  std::vector<uint8_t> spare(size);
  for (size_t first = 0; first < planes; ++first) {
    if (placed[first] || source_of(first) == first) continue;
    const void* kept = std::memcpy(spare.data(), &clip[first * size], size);
    for (size_t plane = first; !placed[plane]; plane = source_of(plane)) {
      const size_t source = source_of(plane);
      std::memcpy(&clip[plane * size], source == first ? kept : &clip[source * size], size);
      placed[plane] = true;
    }
  }
}

}  // namespace feedline::engine
