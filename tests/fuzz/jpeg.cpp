// The decoder on any bytes, and on any marks. Both paths must agree, with marks and without.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "jpeg/decoder.h"
#include "marks/table.h"

namespace {

using namespace feedline;

void check(bool holds) {
  if (!holds) std::abort();
}

std::vector<uint8_t> pixels_of(const jpeg::Decoder::Result& result) {
  std::vector<uint8_t> pixels;
  const pixels::Image& image = result.image;
  for (int channel = 0; channel < image.channels; ++channel) {
    for (int y = 0; y < image.height; ++y) {
      pixels.insert(pixels.end(), image.row(channel, y), image.row(channel, y) + image.width);
    }
  }
  return pixels;
}

jpeg::Request request_from(Bytes choices, const jpeg::Header& header) {
  const int reduction = choices[4] % 8 < 4 ? 1 << choices[4] % 8 : 1;
  const int width = divide_up(header.width, reduction),
            height = divide_up(header.height, reduction);
  const int x = choices[0] % width, y = choices[1] % height;
  constexpr int kChannels[] = {3, 3, 1, 4};
  return {{x, y, 1 + choices[2] % (width - x), 1 + choices[3] % (height - y)},
          kChannels[choices[4] / 8 % 4],
          reduction};
}

// For the whole picture the walk reads every value, and for a single pixel it skips nearly all.
void walk_both_ways(const jpeg::Header& header, int stride) {
  const auto first = std::make_unique<jpeg::Decoder>(), second = std::make_unique<jpeg::Decoder>();
  const int x = header.width - 1, y = header.height - 1;
  const auto whole = first->decode(header, {{0, 0, header.width, header.height}, 3}, {}, stride);
  const auto corner = second->decode(header, {{x, y, 1, 1}, 3}, {}, stride);
  check(whole.verdict == corner.verdict);
  if (!whole.noted) return;
  check(
      !std::memcmp(whole.noted->at.data(), corner.noted->at.data(), whole.noted->at.size_bytes()));
  for (int channel = 0; channel < whole.image.channels; ++channel) {
    check(whole.image.row(channel, y)[x] == corner.image.row(channel, 0)[0]);
  }
}

// A damaged table gives the stored marks or none.
void damage_the_store(Bytes choices, Bytes file, const jpeg::Header& header,
                      const jpeg::Marks& marks) {
  const int files[] = {memfd_create("index", 0), memfd_create("data", 0)};
  marks::Table table(files[0], files[1], 1 << 20);
  Arena arena(std::make_shared<SlabPool>());
  const marks::Digest key = marks::digest(file);
  table.add(key, marks);
  check(table.find(key, jpeg::Steps::of(header), 1 + choices[7] % 8, arena).has_value());

  const int victim = files[choices[5] % 2];
  const off_t at = choices[6] % lseek(victim, 0, SEEK_END);
  const Bytes noise = file.last(1 + choices[7] % 12);
  check(choices[5] % 8 < 2 ? !ftruncate(victim, at)
                           : pwrite(victim, noise.data(), noise.size(), at) > 0);
  if (const auto found = table.find(key, jpeg::Steps::of(header), marks.stride, arena)) {
    check(found->stride == marks.stride &&
          !std::memcmp(found->at.data(), marks.at.data(), marks.at.size_bytes()));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 8) return 0;
  const Bytes choices{data, 8}, file{data + 8, size - 8};
  jpeg::count_scans(file);
  const auto header = jpeg::parse_header(file);
  if (!header || int64_t{header->width} * header->height > 1 << 22) return 0;
  const jpeg::Request request = request_from(choices, *header);
  const int stride = 1 + choices[5] % (header->progressive ? 3 : 20);

  // A new decoder has no more memory than this image needs, so the sanitizer sees every overrun.
  const auto decoder = std::make_unique<jpeg::Decoder>();
  set_vector_path(false);
  const auto walked = decoder->decode(*header, request, {}, stride);
  const auto expected = pixels_of(walked);
  std::vector<jpeg::Mark> marks(jpeg::Steps::of(*header).mark_count(stride));
  if (walked.noted) marks.assign(walked.noted->at.begin(), walked.noted->at.end());

  set_vector_path(true);
  const auto again = decoder->decode(*header, request, {}, jpeg::mark_stride(*header));
  check(again.verdict == walked.verdict && pixels_of(again) == expected);
  if (walked.noted) {
    const auto marked = decoder->decode(*header, request, jpeg::Marks{stride, marks}, stride);
    check(marked.verdict == walked.verdict && !marked.noted && pixels_of(marked) == expected);
    damage_the_store(choices, file, *header, {stride, marks});
  }

  // Marks that are wrong in spite of their checksum may give wrong pixels, but nothing worse.
  std::memcpy(&marks[choices[6] % marks.size()], file.last(10 + choices[7] % 16).data(),
              sizeof(jpeg::Mark));
  marks[choices[6] % marks.size()].bit >>= choices[7] / 8;
  set_vector_path(choices[7] % 2);
  decoder->decode(*header, request, jpeg::Marks{stride, marks}, stride);

  walk_both_ways(*header, stride);
  return 0;
}
