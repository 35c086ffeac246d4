// A decoded video frame, in one of the two forms that the renderer takes.
#pragma once

#include <optional>
#include <variant>

#include "pixels/yuv.h"

namespace feedline::video {

struct PackedRgb {
  const uint8_t* data;
  ptrdiff_t stride;
};

using Picture = std::variant<pixels::YuvPlanes, PackedRgb>;

// What a decoder says of a frame, in FFmpeg's numbers.
struct FrameForm {
  int format, width, height, color_matrix, color_range;
  bool interlaced;
};

// Nothing for the frames that swscale converts: those for which it has other arithmetic than
// pixels/yuv.h, and those that must be scaled to the video's size.
inline std::optional<pixels::YuvPlanes> plain_yuv(const FrameForm& form, int width, int height) {
  constexpr int k420 = 0, k422 = 4, kFull420 = 12, kFull422 = 13, kFullRange = 2;
  const bool is_420 = form.format == k420 || form.format == kFull420;
  if (!is_420 && form.format != k422 && form.format != kFull422) return std::nullopt;
  if (form.interlaced || form.width != width || form.height != height || (width | height) & 1)
    return std::nullopt;
  const bool is_full = form.color_range == kFullRange || form.format >= kFull420;
  const auto matrix = pixels::YuvMatrix::of(form.color_matrix, is_full);
  if (!matrix) return std::nullopt;
  return pixels::YuvPlanes{.data{}, .strides{}, .chroma_shift = is_420, .matrix = *matrix};
}

// Where a decoder delivers. A frame's key is its packet's number, or else its checksum.
class Receiver {
 public:
  // The size in which it takes frames.
  const int width, height;

  virtual bool wants(int64_t key) const = 0;
  virtual void take(int64_t key, const Picture& picture) = 0;

 protected:
  Receiver(int width, int height) : width(width), height(height) {}
  ~Receiver() = default;
};

}  // namespace feedline::video
