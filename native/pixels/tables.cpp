#include "pixels/tables.h"

#include <array>
#include <numeric>

#include "pixels/colors.h"
#include "pixels/vectorized.h"
#include "simd/simd.h"

namespace feedline::pixels {
namespace {

namespace portable {
void look_up_row(const uint8_t* table, const uint8_t* in, int width, uint8_t* __restrict out) {
  for (int x = 0; x < width; ++x) out[x] = table[in[x]];
}
}  // namespace portable

#define FEEDLINE_KERNELS "pixels/tables_simd.h"
#include "simd/each_path.h"

FEEDLINE_INLINE void find_range(const Image& in, int channel, int* lowest, int* highest) {
  uint8_t low = 255, high = 0;
  for (int y = 0; y < in.height; ++y) {
    const uint8_t* row = in.row(channel, y);
    for (int x = 0; x < in.width; ++x) {
      low = row[x] < low ? row[x] : low;
      high = row[x] > high ? row[x] : high;
    }
  }
  *lowest = low;
  *highest = high;
}

void write_stretch(const Image& in, int channel, uint8_t* table) {
  int low, high;
  vectorized<find_range>(in, channel, &low, &high);
  if (high <= low) return;
  const double scale = 255.0 / (high - low), offset = -low * scale;
  for (int i = low; i <= high; ++i)
    table[i] = clamped(static_cast<int>(i * scale + offset), 0, 255);
}

std::array<int64_t, kTableSize> histogram(const Image& in, int channel) {
  // Neighbours are often equal, and would wait for each other's count.
  constexpr int kCopies = 4;
  int64_t counts[kCopies][kTableSize] = {};
  for (int y = 0; y < in.height; ++y) {
    const uint8_t* row = in.row(channel, y);
    int x = 0;
    for (; x + kCopies <= in.width; x += kCopies) {
      for (int copy = 0; copy < kCopies; ++copy) ++counts[copy][row[x + copy]];
    }
    for (; x < in.width; ++x) ++counts[0][row[x]];
  }
  std::array<int64_t, kTableSize> total{};
  for (const auto& copy : counts) {
    for (int i = 0; i < kTableSize; ++i) total[i] += copy[i];
  }
  return total;
}

void write_equalization(const Image& in, int channel, uint8_t* table) {
  const auto counts = histogram(in, channel);
  int highest = kTableSize - 1;
  while (counts[highest] == 0) --highest;
  const int64_t per_level = (int64_t{in.width} * in.height - counts[highest]) / 255;
  if (per_level == 0) return;
  int64_t below = per_level / 2;
  for (int i = 0; i <= highest; below += counts[i++]) {
    table[i] = static_cast<uint8_t>(std::min<int64_t>(below / per_level, 255));
  }
}

}  // namespace

Image look_up(Bytes tables, const Image& in, Scratch& memory) {
  const auto look_up_one = FEEDLINE_SIMD(look_up_row);
  const Image out = recolored(in, memory);
  for (int channel = 0; channel < color_channels(in); ++channel) {
    const uint8_t* table = &tables[channel * kTableSize % tables.size()];
    for (int y = 0; y < in.height; ++y) {
      look_up_one(table, in.row(channel, y), in.width, out.row(channel, y));
    }
  }
  return out;
}

bool looking_up_is_fast() {
#if FEEDLINE_X86
  return path() == Path::kAvx512;
#else
  return path() == Path::kNeon;
#endif
}

Image adjust_levels(Levels step, const Image& in, Scratch& memory) {
  uint8_t tables[3 * kTableSize];
  std::iota(std::begin(tables), std::end(tables), uint8_t{0});
  const auto write = step == Levels::kStretch ? write_stretch : write_equalization;
  for (int channel = 0; channel < color_channels(in); ++channel) {
    write(in, channel, tables + channel * kTableSize);
  }
  return look_up(tables, in, memory);
}

}  // namespace feedline::pixels
