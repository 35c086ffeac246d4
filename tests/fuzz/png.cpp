// Eight bytes of choices, then a PNG file. Any window must agree with the whole picture, also on
// whether it is damaged, and the two paths must agree with each other.
#include <cstdlib>
#include <vector>

#include "png/checksums.h"
#include "png/classes.h"
#include "png/colors.h"
#include "png/decoder.h"
#include "runtime/cpu.h"

using namespace feedline;
using namespace feedline::png;

namespace {

constexpr int64_t kMostPixels = 1 << 19;

void require(bool holds) {
  if (!holds) std::abort();
}

// A mutation rarely passes a chunk's checksum.
void mend_checksums(std::vector<uint8_t>& file) {
  for (size_t at = 8, size; at + 12 <= file.size(); at += size + 12) {
    if ((size = load_big32(&file[at])) > file.size() - at - 12) return;
    const uint32_t checksum = __builtin_bswap32(crc32({&file[at + 4], size + 4}));
    std::memcpy(&file[at + 8 + size], &checksum, 4);
  }
}

// With just the slack that the inflater asks for, which a decoder's memory exceeds.
void inflate_tightly(const Header& header, size_t goal) {
  std::vector<uint8_t> stream(header.stream_size + Inflater::kReadSlack);
  std::vector<uint8_t> out(goal + Inflater::kWriteSlack);
  header.copy_stream(stream.data());
  Inflater inflater;
  if (inflater.start({stream.data(), header.stream_size})) {
    inflater.inflate(out.data(), out.data(), out.data() + goal);
  }
}

std::optional<std::vector<uint8_t>> decode(const Header& header, const pixels::Rect& window) {
  std::vector<uint8_t> samples(decoded_bytes(header) * window.width * window.height);
  if (!Decoder().decode(header, window, samples.data())) return {};
  return samples;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* choices, size_t size) {
  if (size < 8) return 0;
  std::vector<uint8_t> file(choices + 8, choices + size);
  if (choices[0] % 8) mend_checksums(file);
  const auto header = parse_header(file);
  if (!header || int64_t{header->width} * header->height > kMostPixels) return 0;
  inflate_tightly(*header, load_big16(choices + 6));

  const int x = header->width * choices[1] / 256, y = header->height * choices[2] / 256;
  const pixels::Rect window{x, y, 1 + (header->width - x) * choices[3] / 256,
                            1 + (header->height - y) * choices[4] / 256};
  set_vector_path(choices[5] & 1);
  auto whole = decode(*header, {0, 0, header->width, header->height});
  set_vector_path(choices[5] & 2);
  auto part = decode(*header, window);
  require(whole.has_value() == part.has_value());
  if (!part) return 0;
  const size_t pixel = decoded_bytes(*header), row = pixel * window.width;
  for (int i = 0; i < window.height; ++i) {
    require(!std::memcmp(&(*part)[i * row], &(*whole)[((y + i) * header->width + x) * pixel], row));
  }

  constexpr uint32_t kColors[] = {7, 0x01010102, 0xFFFFFF00};
  if (header->bits <= 8) to_classes(*header, {kColors, choices[6] % 4u}, whole->data());

  Scratch memory[2];
  colors_vary(*header, part->data(), part->size() / pixel);
  const int channels = choices[5] & 4 ? 3 : choices[5] & 8 ? 1 : 4;
  const bool blends = choices[5] & 16 && channels != 4;
  const auto planes = to_planes(*header, part->data(), window.width, window.height, memory[0]);
  const auto image = to_mode(planes, channels,
                             blends ? std::optional(Background{1, 2, 3}) : std::nullopt, memory[1]);
  require(image.channels == channels);
  return 0;
}
