// Runs programs on video frames as they leave the decoder, so that no clip is kept at full size.
#pragma once

#include <vector>

#include "engine/render.h"
#include "pixels/orientation.h"
#include "video/picture.h"

namespace feedline::engine {

// A frame, and the row of a target that is to be made of it.
struct Wanted {
  int64_t key, target, row;
};

class FrameRenderer final : public video::Receiver {
 public:
  // The size is that of the stored frames, and `orientation` is as in EXIF.
  FrameRenderer(std::vector<Target> targets, std::span<const Wanted> wanted, int width, int height,
                int orientation, int channels);

  bool wants(int64_t key) const override;
  void take(int64_t key, const video::Picture& picture) override;

  // The keys that have not come yet.
  std::vector<int64_t> missing() const;

  // The time spent in `take`, in nanoseconds.
  Counters::Counter busy{0};

 private:
  std::vector<Target> targets_;
  std::vector<Wanted> wanted_;  // sorted by key
  std::vector<bool> done_;
  pixels::Orientation orientation_;
  int channels_;
};

// Turns a stored clip from (frames, channels, plane) into (channels, frames, plane), in place.
void put_channels_first(std::span<uint8_t> clip, size_t frames, size_t channels);

}  // namespace feedline::engine
