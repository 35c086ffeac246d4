#include "png/header.h"

#include <algorithm>
#include <string_view>

#include "jpeg/metadata.h"
#include "png/checksums.h"

namespace feedline::png {
namespace {

using namespace std::string_view_literals;

constexpr auto kSignature = "\x89PNG\r\n\x1A\n"sv;
// A chunk's length, name and checksum.
constexpr size_t kFraming = 12;
// It bounds the rows that are held at once.
constexpr uint32_t kLongestSide = 1 << 16;
// Two bits of DEFLATE can stand for 258 bytes.
constexpr size_t kMostExpansion = 1032;

std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

struct Chunk {
  Bytes whole;

  std::string_view name() const { return text_of(whole.subspan(4, 4)); }
  Bytes data() const { return whole.subspan(8, whole.size() - kFraming); }
  bool has_right_checksum() const {
    return crc32(whole.subspan(4, whole.size() - 8)) == load_big32(whole.last(4).data());
  }
};

std::optional<Chunk> take_chunk(Bytes& rest) {
  if (rest.size() < kFraming || load_big32(rest.data()) > rest.size() - kFraming) return {};
  const Chunk chunk{rest.first(kFraming + load_big32(rest.data()))};
  rest = rest.subspan(chunk.whole.size());
  const auto is_letter = [](char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; };
  if (!std::ranges::all_of(chunk.name(), is_letter)) return {};
  return chunk;
}

bool read_size_and_color(Bytes data, Header& header) {
  // Compression, filtering and interlacing must all be method 0.
  if (data.size() != 13 || data[10] || data[11] || data[12]) return false;
  const uint32_t width = load_big32(&data[0]), height = load_big32(&data[4]);
  if (std::min(width, height) < 1 || std::max(width, height) > kLongestSide) return false;
  header.width = width, header.height = height;
  header.bits = data[8], header.color = static_cast<Color>(data[9]);
  const int fewest = header.color == Color::kGrey || header.color == Color::kPalette ? 1 : 8;
  const int most = header.color == Color::kPalette ? 8 : 16;
  return header.channels() && std::has_single_bit(data[8]) && header.bits >= fewest &&
         header.bits <= most;
}

bool read_transparency(Bytes data, Header& header) {
  if (header.has_alpha_channel()) return true;
  if (header.transparency) return false;
  header.transparency = data;
  if (header.color == Color::kPalette)
    return !data.empty() && data.size() <= header.palette.size() / 3;
  return std::ssize(data) == 2 * header.channels();
}

// The chunks that do not touch the pixels, but may turn them or make Pillow refuse the file.
struct Metadata {
  Bytes exif, xmp;

  bool read(const Chunk& chunk) {
    const std::string_view name = chunk.name();
    const size_t size = chunk.data().size();
    if (name == "eXIf") return exif.empty() && !(exif = chunk.data()).empty();
    if (name == "tEXt" || name == "zTXt" || name == "iTXt" || name == "iCCP")
      return read_text(chunk);
    if (name == "gAMA") return size == 4;
    if (name == "cHRM") return size == 32;
    if (name == "sRGB") return size == 1;
    if (name == "pHYs") return size == 9;
    const bool is_critical = name[0] <= 'Z';
    return !is_critical && name != "tRNS" && name != "acTL" && name != "fcTL" && name != "fdAT";
  }

  // The keywords are those of feedline/_codecs/png_metadata.py.
  bool read_text(const Chunk& chunk) {
    // Not compressed, and without a language.
    constexpr auto kPlainXmp = "XML:com.adobe.xmp\0\0\0\0\0"sv;
    const std::string_view text = text_of(chunk.data());
    if (chunk.name() == "iTXt" && text.starts_with(kPlainXmp)) {
      return xmp.empty() && !(xmp = chunk.data().subspan(kPlainXmp.size())).empty();
    }
    return !text.starts_with("XML:com.adobe.xmp\0"sv) && !text.starts_with("exif\0"sv) &&
           !text.starts_with("Raw profile type exif\0"sv);
  }
};

}  // namespace

int Header::channels() const {
  constexpr int kChannels[] = {1, 0, 3, 1, 2, 0, 4};
  return static_cast<size_t>(color) < std::size(kChannels) ? kChannels[static_cast<int>(color)] : 0;
}

void Header::copy_stream(uint8_t* out) const {
  for (Bytes rest = data_chunks; const auto chunk = take_chunk(rest);) {
    out = std::ranges::copy(chunk->data(), out).out;
  }
}

std::optional<Header> parse_header(Bytes file) {
  if (!text_of(file).starts_with(kSignature)) return {};
  Bytes rest = file.subspan(kSignature.size());
  Header header{file};
  Metadata metadata;
  auto chunk = take_chunk(rest);
  if (!chunk || chunk->name() != "IHDR" || !chunk->has_right_checksum()) return {};
  if (!read_size_and_color(chunk->data(), header)) return {};

  // As in Pillow, chunks' checksums count only before the pixels, which have one of their own.
  while ((chunk = take_chunk(rest)) && chunk->name() != "IDAT") {
    if (!chunk->has_right_checksum()) return {};
    if (chunk->name() == "PLTE") {
      const size_t size = chunk->data().size();
      if (!header.palette.empty() || size % 3 || size > 3 * 256) return {};
      header.palette = chunk->data();
    } else if (chunk->name() == "tRNS" ? !read_transparency(chunk->data(), header)
                                       : !metadata.read(*chunk)) {
      return {};
    }
  }
  if (!chunk || (header.color == Color::kPalette && header.palette.empty())) return {};
  for (const uint8_t* first = chunk->whole.data(); chunk && chunk->name() == "IDAT";
       chunk = take_chunk(rest)) {
    header.data_chunks = {first, rest.data()};
    header.stream_size += chunk->data().size();
  }
  for (; chunk && chunk->name() != "IEND"; chunk = take_chunk(rest)) {
    if (!metadata.read(*chunk)) return {};
  }
  const auto orientation = jpeg::orientation_tag(metadata.exif, metadata.xmp);
  const size_t pixel_bytes = header.bytes_of(header.width) * header.height;
  if (!chunk || !orientation || pixel_bytes > header.stream_size * kMostExpansion) return {};
  header.orientation = *orientation >= 1 && *orientation <= 8 ? *orientation : 1;
  return header;
}

}  // namespace feedline::png
