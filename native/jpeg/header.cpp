#include "jpeg/header.h"

#include <algorithm>
#include <numeric>
#include <string_view>

#include "jpeg/metadata.h"

namespace feedline::jpeg {
namespace {

using namespace std::string_view_literals;

enum Marker {
  kBaselineFrame = 0xc0,
  kExtendedFrame = 0xc1,
  kHuffmanTables = 0xc4,
  kStartOfImage = 0xd8,
  kStartOfScan = 0xda,
  kQuantizationTables = 0xdb,
  kRestartInterval = 0xdd,
  kFirstApplication = 0xe0,
  kLastApplication = 0xef,
  kComment = 0xfe,
};

constexpr int kLongestSide = 65500;  // libjpeg's limit

bool starts_with(Bytes data, std::string_view prefix) {
  return data.size() >= prefix.size() && !std::memcmp(data.data(), prefix.data(), prefix.size());
}

// No code may be all ones, which also keeps every code within its length.
bool codes_fit(Bytes counts) {
  int code = 0;
  for (int length = 1; length <= 16; ++length, code <<= 1) {
    code += counts[length - 1];
    if (code >= 1 << length) return false;
  }
  return true;
}

class Parser {
 public:
  std::optional<Header> parse(Bytes file) {
    if (file.size() < 2 || file[0] != 0xff || file[1] != kStartOfImage) return {};
    for (size_t at = 2; at + 4 <= file.size() && file[at] == 0xff;) {
      const int marker = file[at + 1];
      if (marker == 0xff) {
        ++at;
        continue;
      }
      const size_t length = load_big16(&file[at + 2]);
      if (length < 2 || length > file.size() - at - 2) return {};
      const Bytes body = file.subspan(at + 4, length - 2);
      at += 2 + length;
      if (marker == kStartOfScan) {
        header_.scan = file.subspan(at);
        return read_scan(body) && holds_ycbcr() && find_orientation() ? header_
                                                                      : std::optional<Header>();
      }
      if (!read_segment(marker, body)) return {};
    }
    return {};
  }

 private:
  bool read_segment(int marker, Bytes body) {
    switch (marker) {
      case kBaselineFrame:
      case kExtendedFrame:
        return read_frame(body);
      case kHuffmanTables:
        return read_huffman_tables(body);
      case kQuantizationTables:
        return read_quantization_tables(body);
      case kRestartInterval:
        if (body.size() == 2) header_.restart_interval = load_big16(body.data());
        return body.size() == 2;
      default:
        read_application_data(marker - kFirstApplication, body);
        return marker == kComment || (marker >= kFirstApplication && marker <= kLastApplication);
    }
  }

  void read_application_data(int number, Bytes body) {
    constexpr auto kExif = "Exif\0\0"sv, kXmp = "http://ns.adobe.com/xap/1.0/\0"sv;
    if (number == 0 && body.size() >= 14 && starts_with(body, "JFIF\0"sv)) jfif_ = true;
    if (number == 1 && exif_.empty() && starts_with(body, kExif))
      exif_ = body.subspan(kExif.size());
    if (number == 1 && starts_with(body, kXmp)) xmp_ = body.subspan(kXmp.size());
    if (number == 14 && body.size() >= 12 && starts_with(body, "Adobe"))
      adobe_transform_ = body[11];
  }

  bool read_frame(Bytes body) {
    if (header_.component_count || body.size() < 6 || body[0] != 8) return false;
    header_.height = load_big16(&body[1]);
    header_.width = load_big16(&body[3]);
    const int count = header_.component_count = body[5];
    if ((count != 1 && count != 3) || body.size() != 6u + 3 * count) return false;
    if (std::min(header_.width, header_.height) < 1) return false;
    if (std::max(header_.width, header_.height) > kLongestSide) return false;
    for (int i = 0; i < count; ++i) {
      const uint8_t* entry = &body[6 + 3 * i];
      const int across = entry[1] >> 4, down = entry[1] & 15;
      const int most = count == 1 ? 4 : i == 0 ? 2 : 1;
      if (across < 1 || down < 1 || across > most || down > most || entry[2] > 3) return false;
      ids_[i] = entry[0];
      quantization_slots_[i] = entry[2];
      // A lone component is coded block by block, whatever sampling it claims.
      if (count > 1) header_.components[i].across = across, header_.components[i].down = down;
    }
    // libjpeg upsamples chroma of one or two columns by another rule.
    return header_.components[0].across == 1 || header_.width > 4;
  }

  bool read_quantization_tables(Bytes body) {
    while (!body.empty()) {
      const size_t wide = body[0] >> 4, slot = body[0] & 15, size = wide ? 128 : 64;
      if (wide > 1 || slot > 3 || body.size() <= size) return false;
      quantization_[slot] = body.subspan(1, size);
      body = body.subspan(1 + size);
    }
    return true;
  }

  bool read_huffman_tables(Bytes body) {
    while (!body.empty()) {
      const size_t is_ac = body[0] >> 4, slot = body[0] & 15;
      if (is_ac > 1 || slot > 3 || body.size() < 17) return false;
      const Bytes counts = body.subspan(1, 16);
      const size_t total = std::accumulate(counts.begin(), counts.end(), size_t{0});
      if (total > 256 || body.size() < 17 + total || !codes_fit(counts)) return false;
      const Bytes symbols = body.subspan(17, total);
      if (!is_ac && std::ranges::any_of(symbols, [](int size) { return size > 15; })) return false;
      codes_[is_ac][slot] = body.subspan(1, 16 + total);
      body = body.subspan(17 + total);
    }
    return true;
  }

  bool read_scan(Bytes body) {
    const int count = header_.component_count;
    if (count == 0 || body.size() != 4u + 2 * count || body[0] != count) return false;
    if (count == 3 && (ids_[0] == ids_[1] || ids_[0] == ids_[2] || ids_[1] == ids_[2]))
      return false;
    for (int i = 0; i < count; ++i) {
      const int dc_slot = body[2 + 2 * i] >> 4, ac_slot = body[2 + 2 * i] & 15;
      if (body[1 + 2 * i] != ids_[i] || dc_slot > 3 || ac_slot > 3) return false;
      Component& component = header_.components[i];
      component.quantization = quantization_[quantization_slots_[i]];
      component.dc_codes = codes_[0][dc_slot];
      component.ac_codes = codes_[1][ac_slot];
      if (component.quantization.empty() || component.dc_codes.empty() ||
          component.ac_codes.empty()) {
        return false;
      }
    }
    const Bytes spectrum = body.last(3);
    return spectrum[0] == 0 && spectrum[1] == 63 && spectrum[2] == 0;
  }

  // Follows libjpeg's guess, since the format does not say.
  bool holds_ycbcr() const {
    if (header_.component_count == 1 || jfif_) return true;
    if (adobe_transform_) return *adobe_transform_ == 1;
    return ids_ != std::array<int, kMaxComponents>{'R', 'G', 'B'};
  }

  bool find_orientation() {
    const std::optional<int> tag = orientation_tag(exif_, xmp_);
    header_.orientation = tag.value_or(1);
    return tag.has_value();
  }

  Header header_;
  Bytes quantization_[4], codes_[2][4], exif_, xmp_;
  std::array<int, kMaxComponents> ids_{}, quantization_slots_{};
  bool jfif_ = false;
  std::optional<int> adobe_transform_;
};

}  // namespace

std::optional<Header> parse_header(Bytes file) { return Parser().parse(file); }

}  // namespace feedline::jpeg
