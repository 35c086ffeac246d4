// The segments of a baseline JPEG file up to its one scan.
#pragma once

#include <array>
#include <optional>

#include "runtime/bytes.h"

namespace feedline::jpeg {

inline constexpr int kMaxComponents = 3;

// The spans point into the file.
struct Component {
  int across = 1, down = 1;  // blocks in one MCU
  Bytes quantization;        // 64 values in zigzag order, of one or two bytes each
  Bytes dc_codes, ac_codes;  // 16 counts by code length, then the symbols
};

struct Header {
  int width = 0, height = 0;
  int orientation = 1;
  int restart_interval = 0;
  int component_count = 0;
  std::array<Component, kMaxComponents> components;
  Bytes scan;  // from the first coded byte to the end of the file

  int mcu_width() const { return 8 * components[0].across; }
  int mcu_height() const { return 8 * components[0].down; }
  int mcus_across() const { return divide_up(width, mcu_width()); }
  int mcu_count() const { return mcus_across() * divide_up(height, mcu_height()); }
  int luma_blocks() const { return components[0].across * components[0].down; }
  int blocks_per_mcu() const { return luma_blocks() + component_count - 1; }
  int component_of_block(int block) const {
    return block < luma_blocks() ? 0 : block - luma_blocks() + 1;
  }
};

// Gives nothing for any file that this decoder cannot reproduce exactly as libjpeg would.
std::optional<Header> parse_header(Bytes file);

}  // namespace feedline::jpeg
