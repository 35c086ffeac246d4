#include "jpeg/planes.h"

#include "jpeg/color.h"
#include "jpeg/idct.h"
#include "jpeg/lanes.h"

namespace feedline::jpeg {
namespace {

using pixels::Image;
using pixels::Rect;

// Room before and after each row for the chroma sample that repeats the picture's edge.
constexpr int kMargin = 16;

// The MCUs under pixels [begin, end) of an axis. Subsampled chroma needs one more sample each side.
std::pair<int, int> mcu_range(int begin, int end, int size, int blocks) {
  const int margin = blocks - 1, mcu = 8 * blocks;
  const int first = std::max(begin - margin, 0) / mcu,
            last = std::min(end - 1 + margin, size - 1) / mcu;
  return {first, last - first + 1};
}

}  // namespace

void Planes::assign(const Header& header, const Rect& window) {
  header_ = &header;
  window_ = window;
  const Component& luma = header.components[0];
  const auto [x, across] = mcu_range(window.x, window.right(), header.width, luma.across);
  const auto [y, down] = mcu_range(window.y, window.bottom(), header.height, luma.down);
  mcus_ = {x, y, across, down};
  for (int i = 0; i < header.component_count; ++i) {
    const Component& component = header.components[i];
    const int width = 8 * component.across * across, height = 8 * component.down * down;
    planes_[i] = Image::allocate(plane_memory_[i], width + 2 * kMargin, height, 1)
                     .cropped({kMargin, 0, width, height});
    const Bytes steps = component.quantization;
    for (int k = 0; k < 64; ++k) {
      quantization_[i][kUnzigzag[k]] =
          static_cast<int16_t>(steps.size() == 64 ? steps[k] : load_big16(&steps[2 * k]));
    }
  }
}

void Planes::reconstruct(const int16_t* blocks, int x, int y, int count) {
  const auto inverse = FEEDLINE_DISPATCH(inverse_dct);
  const ptrdiff_t mcu = 64 * header_->blocks_per_mcu();
  for (int i = 0; i < header_->component_count; ++i) {
    const int across = header_->components[i].across, down = header_->components[i].down;
    for (int row = 0; row < down; ++row, blocks += 64 * across) {
      uint8_t* out =
          planes_[i].row(0, 8 * ((y - mcus_.y) * down + row)) + 8 * across * (x - mcus_.x);
      inverse(across == 2 ? BlockRow{blocks, 64, mcu, 2 * count}
                          : BlockRow{blocks, mcu, 2 * mcu, count},
              quantization_[i], out, planes_[i].row_stride);
    }
  }
}

void Planes::repeat_chroma_edges() {
  const int end = divide_up(header_->width, 2) - 8 * mcus_.x;
  for (int i = 1; i < kMaxComponents; ++i) {
    for (int y = 0; y < planes_[i].height; ++y) {
      uint8_t* row = planes_[i].row(0, y);
      row[-1] = row[0];
      if (end <= planes_[i].width) row[end] = row[end - 1];
    }
  }
}

// Chroma for `width` pixels from (x, y) of the picture on, where x is even if it is subsampled.
const uint8_t* Planes::chroma_row(int component, int x, int y, int width) {
  const int across = header_->components[0].across, down = header_->components[0].down;
  const auto stored_row = [&](int row) {
    return planes_[component].row(0, row - 8 * mcus_.y) + (x >> (across - 1)) - 8 * mcus_.x;
  };
  const uint8_t *near = stored_row(y >> (down - 1)), *far = near;
  if (across == 1 && down == 1) return near;
  if (down == 2)
    far = stored_row(std::clamp(y / 2 + (y % 2 ? 1 : -1), 0, (header_->height - 1) / 2));
  uint8_t* out = upsampled_.row(component, 0);
  if (across == 1) {
    upsample_down(near, far, y % 2, out, width);
  } else {
    FEEDLINE_DISPATCH(upsample_across)(
        near, far, down == 2 ? kRoundingAcrossAndDown : kRoundingAcross, out, width);
  }
  return out;
}

Image Planes::to_pixels(int channels, Scratch& memory) {
  const bool halved = header_->components[0].across == 2, gray = header_->component_count == 1;
  // Upsampling starts on an even column.
  const int extra = halved ? window_.x % 2 : 0, x = window_.x - extra,
            width = window_.width + extra;
  const Image luma =
      planes_[0].cropped({x - mcus_.x * header_->mcu_width(),
                          window_.y - mcus_.y * header_->mcu_height(), width, window_.height});
  if (gray && channels == 1) return luma;

  Image out = Image::allocate(memory, width, window_.height, std::max(channels, 3));
  if (channels == 4) std::memset(out.row(3, 0), 255, out.plane_stride);
  upsampled_ = Image::allocate(row_memory_, width, 1, kMaxComponents);
  if (halved) repeat_chroma_edges();
  const auto convert = FEEDLINE_DISPATCH(to_rgb);
  for (int row = 0; row < out.height; ++row) {
    if (gray) {
      for (int channel = 0; channel < 3; ++channel)
        std::memcpy(out.row(channel, row), luma.row(0, row), width);
      continue;
    }
    const RgbRow rgb{out.row(0, row), out.row(1, row), out.row(2, row)};
    const int y = window_.y + row;
    convert(luma.row(0, row), chroma_row(1, x, y, width), chroma_row(2, x, y, width), rgb, width);
    if (channels == 1) to_gray(rgb, rgb.red, width);
  }
  out.channels = channels;
  return out.cropped({extra, 0, window_.width, window_.height});
}

}  // namespace feedline::jpeg
