#include "png/classes.h"

#include <algorithm>

namespace feedline::png {
namespace {

constexpr int kNoClass = -1;

uint32_t rgb_at(const uint8_t* bytes) { return bytes[0] << 16 | bytes[1] << 8 | bytes[2]; }

int class_of(const Header& header, ColorClasses colors, const uint8_t* pixel) {
  uint32_t rgb = pixel[0] * (header.bits == 1 ? 0xFFFFFF : 0x010101);
  if (header.color == Color::kPalette) {
    rgb = 3u * pixel[0] < header.palette.size() ? rgb_at(&header.palette[3 * pixel[0]]) : 0;
  } else if (header.channels() > 2) {
    rgb = rgb_at(pixel);
  }
  if (colors.empty()) return rgb == pixel[0] * 0x010101u ? pixel[0] : kNoClass;
  const auto found = std::ranges::lower_bound(colors, rgb << 8);
  return found != colors.end() && *found >> 8 == rgb ? static_cast<uint8_t>(*found) : kNoClass;
}

// Masks have long runs of one colour, so only the start of each is looked up.
template <size_t kChannels>
bool convert(const Header& header, ColorClasses colors, uint8_t* samples) {
  const size_t pixels = static_cast<size_t>(header.width) * header.height;
  bool has_edges = false;
  for (size_t start = 0, end; start < pixels; start = end) {
    const uint8_t* const pixel = samples + start * kChannels;
    const int number = class_of(header, colors, pixel);
    if (number == kNoClass) return false;
    end = start + 1;
    while (end < pixels && !std::memcmp(samples + end * kChannels, pixel, kChannels)) ++end;
    has_edges |= end < pixels;
    std::memset(samples + start, number, end - start);
  }
  return !colors.empty() || !has_edges ||
         std::adjacent_find(samples, samples + pixels, std::not_equal_to()) != samples + pixels;
}

}  // namespace

bool to_classes(const Header& header, ColorClasses colors, uint8_t* samples) {
  constexpr decltype(&convert<1>) kByChannels[] = {convert<1>, convert<2>, convert<3>, convert<4>};
  return kByChannels[header.channels() - 1](header, colors, samples);
}

}  // namespace feedline::png
