#include "png/decoder.h"

#include "pixels/vectorized.h"
#include "png/sound_files.h"
#include "png/unfilter.h"

namespace feedline::png {
namespace {

// A shorter stream is inflated in about the time that it takes to look it up.
constexpr size_t kShortestRemembered = 16 << 10;
// How much is inflated before the history moves back to the start of its memory.
constexpr size_t kInflatedAtOnce = 192 << 10;

FEEDLINE_INLINE void swap_bytes(const uint8_t* __restrict in, size_t count,
                                uint16_t* __restrict out) {
  for (size_t i = 0; i < count; ++i) out[i] = load_big16(in + 2 * i);
}

void unpack(const Header& header, const uint8_t* row, int first, int count, uint8_t* out) {
  const int bits = header.bits;
  if (bits < 8) {
    const int most = (1 << bits) - 1,
              gain = header.color == Color::kGrey && bits > 1 ? 255 / most : 1;
    for (int x = 0, at = first * bits; x < count; ++x, at += bits) {
      out[x] = (row[at >> 3] >> (8 - bits - (at & 7)) & most) * gain;
    }
    return;
  }
  const Bytes samples{row + header.bytes_of(first), header.bytes_of(count)};
  if (bits == 8) {
    std::ranges::copy(samples, out);
  } else {
    pixels::vectorized<swap_bytes>(samples.data(), samples.size() / 2,
                                   reinterpret_cast<uint16_t*>(out));
  }
}

}  // namespace

bool Decoder::inflate_bands(const Header& header, int rows, auto use) {
  uint8_t* const stream = stream_.reserve(header.stream_size + Inflater::kReadSlack);
  header.copy_stream(stream);
  std::memset(stream + header.stream_size, 0, Inflater::kReadSlack);
  if (!inflater_.start({stream, header.stream_size})) return false;

  const size_t stride = 1 + header.bytes_of(header.width), band_bytes = stride * kBandRows;
  const size_t room = Inflater::kHistory + std::max(band_bytes, kInflatedAtOnce);
  uint8_t* const begin = filtered_.reserve(room + Inflater::kWriteSlack + kRowSlack);
  // What is inflated ends at `end`, and was used up to `band`.
  uint8_t *band = begin, *end = begin;
  for (int top = 0; top < rows; top += kBandRows) {
    if (band + band_bytes > begin + room) {
      const uint8_t* const kept = band - Inflater::kHistory;
      end = std::copy<const uint8_t*>(kept, end, begin);
      band = begin + Inflater::kHistory;
    }
    const int count = std::min(kBandRows, rows - top);
    uint8_t* const goal = band + count * stride;
    end = inflater_.inflate(begin, end, goal);
    if (!end || end < goal) return false;
    for (int row = 0; row < count; ++row) {
      if (band[row * stride] > kLastFilter) return false;
    }
    use(band, stride, top);
    band = goal;
  }
  if (rows < header.height) return true;
  return inflater_.inflate(begin, end, band + 1) == band && inflater_.is_done();
}

bool Decoder::decode(const Header& header, const pixels::Rect& window, uint8_t* out) {
  const size_t wanted = header.bytes_of(window.right()), out_stride = wanted + 2 * kRowSlack;
  uint8_t* const rows = unfiltered_.reserve(kBandRows * out_stride) + kRowSlack;
  std::memset(rows + (kBandRows - 1) * out_stride, 0, wanted + kRowSlack);
  const auto use = [&](const uint8_t* band, size_t stride, int top) {
    if (top >= window.bottom()) return;
    unfilter({band, stride, rows, out_stride, wanted}, header.bytes_of(1));
    for (int y = std::max(top, window.y); y < std::min(top + kBandRows, window.bottom()); ++y) {
      unpack(header, rows + (y - top) * out_stride, window.x, window.width, out);
      out += window.width * decoded_bytes(header);
    }
  };

  if (header.stream_size < kShortestRemembered) return inflate_bands(header, header.height, use);
  const marks::Digest file = marks::digest(header.file);
  if (is_known_sound(file)) return inflate_bands(header, window.bottom(), use);
  if (!inflate_bands(header, header.height, use)) return false;
  note_sound(file);
  return true;
}

}  // namespace feedline::png
