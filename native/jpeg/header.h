// What the segments of a baseline or progressive JPEG file say.
#pragma once

#include <array>
#include <optional>
#include <vector>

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
  bool progressive = false;  // if so, the codes and the restart interval are each Scan's own
  Bytes file;
  Bytes scan;  // from the first coded byte to the end of the file

  int mcu_width() const { return 8 * components[0].across; }
  int mcu_height() const { return 8 * components[0].down; }
  int mcus_across() const { return divide_up(width, mcu_width()); }
  int mcus_down() const { return divide_up(height, mcu_height()); }
  int mcu_count() const { return mcus_across() * mcus_down(); }
  int luma_blocks() const { return components[0].across * components[0].down; }
  int blocks_per_mcu() const { return luma_blocks() + component_count - 1; }
  int component_of_block(int block) const {
    return block < luma_blocks() ? 0 : block - luma_blocks() + 1;
  }
};

// One pass of a progressive file over the picture: some bits of some coefficients of every block.
struct Scan {
  int component_count;                         // several only if it holds DC coefficients
  std::array<int, kMaxComponents> components;  // indices into the header's, rising
  std::array<Bytes, kMaxComponents> codes;
  int first, last;  // the coefficients, in coded order
  int low_bit;      // the lowest that it holds of each
  bool refines;     // it holds only that bit, and earlier scans held the higher ones
  int restart_interval;
  Bytes coded;  // with the marker that ends it
};

// Reads up to the first scan. Gives nothing for any file that this decoder cannot reproduce exactly
// as libjpeg would.
std::optional<Header> parse_header(Bytes file);

// Lists the scans of a progressive file. False unless there are at most kMostScans, each is in
// order, and an end marker follows them.
bool parse_scans(const Header& header, std::vector<Scan>& scans);

}  // namespace feedline::jpeg
