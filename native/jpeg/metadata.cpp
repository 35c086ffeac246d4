#include "jpeg/metadata.h"

#include <string_view>

namespace feedline::jpeg {
namespace {

constexpr uint32_t kOrientationTag = 0x0112, kShortType = 3;
constexpr size_t kEntryBytes = 12;

int xmp_orientation(Bytes xmp) {
  const std::string_view text(reinterpret_cast<const char*>(xmp.data()), xmp.size());
  constexpr std::string_view kName = "tiff:Orientation";
  for (size_t at = text.find(kName); at != text.npos; at = text.find(kName, at + 1)) {
    const std::string_view rest = text.substr(at + kName.size());
    const size_t digit = rest.starts_with("=\"") ? 2 : rest.starts_with('>') ? 1 : rest.size();
    if (digit < rest.size() && rest[digit] >= '0' && rest[digit] <= '9') return rest[digit] - '0';
  }
  return 1;
}

}  // namespace

std::optional<int> orientation_tag(Bytes exif, Bytes xmp) {
  if (exif.empty()) return xmp_orientation(xmp);
  if (exif.size() < 8) return {};
  const bool big_endian = !std::memcmp(exif.data(), "MM\0*", 4);
  if (!big_endian && std::memcmp(exif.data(), "II*\0", 4)) return {};
  const auto number = [&](size_t at, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; i < bytes; ++i)
      value = value << 8 | exif[at + (big_endian ? i : bytes - 1 - i)];
    return value;
  };

  const size_t directory = number(4, 4);
  if (directory + 2 > exif.size()) return {};
  const size_t end = directory + 2 + kEntryBytes * number(directory, 2);
  if (end > exif.size()) return {};
  for (size_t entry = directory + 2; entry < end; entry += kEntryBytes) {
    if (number(entry, 2) != kOrientationTag) continue;
    if (number(entry + 2, 2) != kShortType || number(entry + 4, 4) != 1) return {};
    return number(entry + 8, 2);
  }
  return xmp_orientation(xmp);
}

}  // namespace feedline::jpeg
