#include "jpeg/header.h"

#include <algorithm>
#include <numeric>
#include <string_view>

#include "jpeg/markers.h"
#include "jpeg/metadata.h"

namespace feedline::jpeg {
namespace {

using namespace std::string_view_literals;

constexpr int kLongestSide = 65500;  // libjpeg's limit
constexpr int kHighestLowBit = 13;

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
  explicit Parser(Bytes file) : rest_(file) { header_.file = file; }

  std::optional<Header> parse_header() {
    const std::optional<Bytes> body = read_up_to_first_scan();
    if (!body || !find_quantization() || !(header_.progressive || read_only_scan(*body))) return {};
    header_.scan = rest_;
    return holds_ycbcr() && find_orientation() ? header_ : std::optional<Header>();
  }

  bool parse_scans(std::vector<Scan>& scans) {
    scans.clear();
    const std::optional<Bytes> first = read_up_to_first_scan();
    if (!first || !read_progressive_scan(*first, scans.emplace_back())) return false;
    while (const auto segment = take_segment(rest_)) {
      const auto [marker, body] = *segment;
      if (marker == kEndOfImage) return true;
      if (marker == kStartOfScan) {
        if (scans.size() == kMostScans || !read_progressive_scan(body, scans.emplace_back())) break;
      } else if (marker == kQuantizationTables || !read_segment(marker, body)) {
        break;
      }
    }
    return false;
  }

 private:
  // Returns the body of the segment that starts it.
  std::optional<Bytes> read_up_to_first_scan() {
    if (rest_.size() < 2 || rest_[0] != 0xff || rest_[1] != kStartOfImage) return {};
    rest_ = rest_.subspan(2);
    while (const auto segment = take_segment(rest_)) {
      if (segment->marker == kStartOfScan && header_.component_count) return segment->body;
      if (!read_segment(segment->marker, segment->body)) break;
    }
    return {};
  }

  bool read_segment(int marker, Bytes body) {
    switch (marker) {
      case kBaselineFrame:
      case kExtendedFrame:
      case kProgressiveFrame:
        header_.progressive = marker == kProgressiveFrame;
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
    if (count == 3 && (ids_[0] == ids_[1] || ids_[0] == ids_[2] || ids_[1] == ids_[2]))
      return false;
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

  bool find_quantization() {
    for (int i = 0; i < header_.component_count; ++i) {
      header_.components[i].quantization = quantization_[quantization_slots_[i]];
      if (header_.components[i].quantization.empty()) return false;
    }
    return true;
  }

  bool read_only_scan(Bytes body) {
    const int count = header_.component_count;
    if (body.size() != 4u + 2 * count || body[0] != count) return false;
    for (int i = 0; i < count; ++i) {
      const int dc_slot = body[2 + 2 * i] >> 4, ac_slot = body[2 + 2 * i] & 15;
      if (body[1 + 2 * i] != ids_[i] || dc_slot > 3 || ac_slot > 3) return false;
      Component& component = header_.components[i];
      component.dc_codes = codes_[0][dc_slot];
      component.ac_codes = codes_[1][ac_slot];
      if (component.dc_codes.empty() || component.ac_codes.empty()) return false;
    }
    const Bytes spectrum = body.last(3);
    return spectrum[0] == 0 && spectrum[1] == 63 && spectrum[2] == 0;
  }

  bool read_progressive_scan(Bytes body, Scan& scan) {
    const int count = scan.component_count = body.empty() ? 0 : body[0];
    if (count < 1 || count > header_.component_count || body.size() != 4u + 2 * count) return false;
    const Bytes spectrum = body.last(3);
    const int high_bit = spectrum[2] >> 4;
    scan.first = spectrum[0];
    scan.last = spectrum[1];
    scan.low_bit = spectrum[2] & 15;
    scan.refines = high_bit != 0;
    const bool is_ac = scan.first != 0;
    if (is_ac ? count > 1 || scan.first > scan.last || scan.last > 63 : scan.last != 0)
      return false;
    if (scan.low_bit > kHighestLowBit || (scan.refines && high_bit != scan.low_bit + 1))
      return false;

    for (int i = 0, component = 0; i < count; ++i, ++component) {
      while (component < header_.component_count && ids_[component] != body[1 + 2 * i]) ++component;
      const int slot = is_ac ? body[2 + 2 * i] & 15 : body[2 + 2 * i] >> 4;
      if (component >= header_.component_count || slot > 3) return false;
      scan.components[i] = component;
      scan.codes[i] = codes_[is_ac][slot];
      if (scan.codes[i].empty() && (is_ac || !scan.refines)) return false;
    }
    const size_t size = find_marker(rest_);
    if (size == rest_.size()) return false;
    scan.restart_interval = header_.restart_interval;
    scan.coded = rest_.first(size + 2);
    rest_ = rest_.subspan(size);
    return true;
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

  Bytes rest_;
  Header header_;
  Bytes quantization_[4], codes_[2][4], exif_, xmp_;
  std::array<int, kMaxComponents> ids_{}, quantization_slots_{};
  bool jfif_ = false;
  std::optional<int> adobe_transform_;
};

}  // namespace

std::optional<Header> parse_header(Bytes file) { return Parser(file).parse_header(); }

bool parse_scans(const Header& header, std::vector<Scan>& scans) {
  return Parser(header.file).parse_scans(scans);
}

}  // namespace feedline::jpeg
