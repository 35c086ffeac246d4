#include "jpeg/planes.h"

#include "jpeg/color.h"
#include "jpeg/zigzag.h"

namespace feedline::jpeg {
namespace {

using pixels::Image;
using pixels::Rect;

// Room before and after each row for the chroma sample that repeats the picture's edge.
constexpr int kMargin = 16;

// The MCUs under pixels [begin, end) of an axis. Upsampling needs a `margin` of one on each side.
std::pair<int, int> mcu_range(int begin, int end, int size, int mcu, int margin) {
  const int first = std::max(begin - margin, 0) / mcu,
            last = std::min(end - 1 + margin, size - 1) / mcu;
  return {first, last - first + 1};
}

}  // namespace

void Planes::assign(const Header& header, const Request& request) {
  header_ = &header;
  request_ = request;
  const Component& luma = header.components[0];
  const Rect& window = request.window;
  const int reduction = request.reduction, side = 8 / reduction;
  // In a reduced picture, chroma blocks are reduced less, and so need no upsampling.
  half_width_ = luma.across == 2 && reduction == 1;
  half_height_ = luma.down == 2 && reduction == 1;
  const auto [x, across] =
      mcu_range(window.x, window.right(), header.width, side * luma.across, half_width_);
  const auto [y, down] =
      mcu_range(window.y, window.bottom(), header.height, side * luma.down, half_height_);
  mcus_ = {x, y, across, down};

  for (int i = 0; i < header.component_count; ++i) {
    const Component& component = header.components[i];
    Plane& plane = planes_[i];
    plane.block_width = i == 0 ? side : std::min(side * luma.across, 8);
    plane.block_height = i == 0 ? side : std::min(side * luma.down, 8);
    plane.inverse = inverse_dct_of_size(plane.block_width, plane.block_height);
    const int width = plane.block_width * component.across * across,
              height = plane.block_height * component.down * down;
    plane.samples = Image::allocate(plane.memory, width + 2 * kMargin, height, 1)
                        .cropped({kMargin, 0, width, height});
    const Bytes steps = component.quantization;
    for (int k = 0; k < 64; ++k) {
      plane.quantization[kUnzigzag[k]] =
          static_cast<int16_t>(steps.size() == 64 ? steps[k] : load_big16(&steps[2 * k]));
    }
  }
}

void Planes::reconstruct(const int16_t* blocks, int x, int y, int count) {
  const ptrdiff_t mcu = 64 * header_->blocks_per_mcu();
  for (int i = 0; i < header_->component_count; ++i) {
    const int across = header_->components[i].across, down = header_->components[i].down;
    const Plane& plane = planes_[i];
    for (int row = 0; row < down; ++row, blocks += 64 * across) {
      uint8_t* out = plane.samples.row(0, plane.block_height * ((y - mcus_.y) * down + row)) +
                     plane.block_width * across * (x - mcus_.x);
      plane.inverse({blocks, across == 2 ? 64 : mcu, across == 2 ? mcu : 2 * mcu, across * count},
                    plane.quantization, out, plane.samples.row_stride);
    }
  }
}

void Planes::repeat_chroma_edges() {
  const int end = divide_up(header_->width, 2) - 8 * mcus_.x;
  for (int i = 1; i < kMaxComponents; ++i) {
    const Image& samples = planes_[i].samples;
    for (int y = 0; y < samples.height; ++y) {
      uint8_t* row = samples.row(0, y);
      row[-1] = row[0];
      if (end <= samples.width) row[end] = row[end - 1];
    }
  }
}

// Chroma for `width` pixels from (x, y) of the picture on, where x is even if it is subsampled.
const uint8_t* Planes::chroma_row(int component, int x, int y, int width) {
  const Plane& plane = planes_[component];
  const auto stored_row = [&](int row) {
    return plane.samples.row(0, row - plane.block_height * mcus_.y) + (x >> half_width_) -
           plane.block_width * mcus_.x;
  };
  const uint8_t *near = stored_row(y >> half_height_), *far = near;
  if (!half_width_ && !half_height_) return near;
  if (half_height_)
    far = stored_row(std::clamp(y / 2 + (y % 2 ? 1 : -1), 0, (header_->height - 1) / 2));
  uint8_t* out = upsampled_.row(component, 0);
  if (half_width_) {
    upsample_across(near, far, half_height_ ? kRoundingAcrossAndDown : kRoundingAcross, out, width);
  } else {
    upsample_down(near, far, y % 2, out, width);
  }
  return out;
}

Image Planes::to_pixels(Scratch& memory) {
  const auto& [window, channels, reduction, stored_luma] = request_;
  const bool gray = header_->component_count == 1;
  // Upsampling starts on an even column.
  const int extra = half_width_ ? window.x % 2 : 0, x = window.x - extra,
            width = window.width + extra;
  const Image luma = planes_[0].samples.cropped(
      {x - mcus_.x * header_->mcu_width() / reduction,
       window.y - mcus_.y * header_->mcu_height() / reduction, width, window.height});
  if (channels == 1 && (gray || stored_luma))
    return luma.cropped({extra, 0, window.width, window.height});

  Image out = Image::allocate(memory, width, window.height, std::max(channels, 3));
  if (channels == 4) std::memset(out.row(3, 0), 255, out.plane_stride);
  upsampled_ = Image::allocate(row_memory_, width, 1, kMaxComponents);
  if (half_width_) repeat_chroma_edges();
  for (int row = 0; row < out.height; ++row) {
    if (gray) {
      for (int channel = 0; channel < 3; ++channel)
        std::memcpy(out.row(channel, row), luma.row(0, row), width);
      continue;
    }
    const RgbRow rgb{out.row(0, row), out.row(1, row), out.row(2, row)};
    const int y = window.y + row;
    to_rgb(luma.row(0, row), chroma_row(1, x, y, width), chroma_row(2, x, y, width), rgb, width);
    if (channels == 1) to_gray(rgb, rgb.red, width);
  }
  out.channels = channels;
  return out.cropped({extra, 0, window.width, window.height});
}

}  // namespace feedline::jpeg
