// Stages the scans of a batch: their segments, their tables, and their places in device memory.

#include <string_view>
#include <unordered_map>
#include <utility>

#include "engine/cutter.h"
#include "engine/staging.h"
#include "jpeg/zigzag.h"
#include "pixels/orientation.h"
#include "runtime/per_thread.h"
#include "runtime/require.h"

namespace feedline::engine {
namespace {

using pixels::Rect;

// A pixel is one word, so that a kernel gets all its channels with one load.
constexpr int64_t kPixelBytes = 4;
constexpr int64_t kDeviceAlignment = 128;

template <class T>
Bytes keep(const std::vector<T>& values, Arena& arena) {
  const size_t size = values.size() * sizeof(T);
  return {static_cast<uint8_t*>(std::memcpy(arena.allocate(size), values.data(), size)), size};
}

// Upsampling reads one pixel further along a subsampled axis.
Rect mcus_under(const Rect& window, const jpeg::Header& header) {
  const int across = header.components[0].across - 1, down = header.components[0].down - 1;
  const int left = std::max(window.x - across, 0) / header.mcu_width(),
            top = std::max(window.y - down, 0) / header.mcu_height();
  const int right = divide_up(std::min(window.right() + across, header.width), header.mcu_width()),
            bottom =
                divide_up(std::min(window.bottom() + down, header.height), header.mcu_height());
  return {left, top, right - left, bottom - top};
}

// An entry is a code's length times 256 plus its symbol, and is found by the next 9 bits. For a
// longer code it is minus the start of a second table, for the 7 bits after those.
std::vector<int16_t> build_book(Bytes definition) {
  constexpr int kFirstBits = 9, kSecondBits = 7;
  constexpr int16_t kNoCode = 16 << 8;  // ends the block, so that any bits make progress
  jpeg::Codebook codes;
  codes.assign(definition);
  std::vector<int16_t> book(1 << kFirstBits, kNoCode);
  codes.for_each(16, [&](int code, jpeg::Symbol symbol) {
    const auto entry = static_cast<int16_t>(symbol.length << 8 | symbol.zeros << 4 | symbol.size);
    const int window = code << (16 - symbol.length), first = window >> kSecondBits;
    if (symbol.length <= kFirstBits) {
      std::fill_n(&book[first], 1 << (kFirstBits - symbol.length), entry);
      return;
    }
    if (book[first] >= 0) {
      book[first] = static_cast<int16_t>(-std::ssize(book));
      book.resize(book.size() + (1 << kSecondBits), kNoCode);
    }
    std::fill_n(&book[window % (1 << kSecondBits) - book[first]], 1 << (16 - symbol.length), entry);
  });
  return book;
}

std::vector<int16_t> quantization_of(const jpeg::Header& header) {
  std::vector<int16_t> tables(64 * header.component_count);
  for (int i = 0; i < header.component_count; ++i) {
    const Bytes steps = header.components[i].quantization;
    for (int k = 0; k < 64; ++k) {
      tables[64 * i + jpeg::kUnzigzag[k]] =
          static_cast<int16_t>(steps.size() == 64 ? steps[k] : load_big16(&steps[2 * k]));
    }
  }
  return tables;
}

// Most files use the standard's example codes, so one book serves all that have the same.
class Books {
 public:
  struct Book {
    Bytes definition, table;
    size_t at = 0;
  };
  std::vector<Book> all;

  // Returns its index.
  size_t note(Bytes definition) {
    const auto [entry, is_new] = indices_.try_emplace(
        {reinterpret_cast<const char*>(definition.data()), definition.size()}, all.size());
    if (is_new) all.push_back({definition, {}});
    return entry->second;
  }

 private:
  std::unordered_map<std::string_view, size_t> indices_;
};

struct ScanParts {
  size_t books[2 * jpeg::kMaxComponents];
  size_t new_books_begin, new_books_end;  // those that this scan is the first to use
  Bytes segments, words, quantization;
};

// `view` holds `window` of the stored picture.
StagedView upright_picture(StagedView view, const Rect& window, const jpeg::Header& header,
                           pixels::Orientation turn) {
  view.offset += ((turn.flip_y ? header.height - 1 : 0) - window.y) * view.row +
                 ((turn.flip_x ? header.width - 1 : 0) - window.x) * view.column;
  view.height = header.height;
  view.width = header.width;
  if (turn.flip_y) view.row = -view.row;
  if (turn.flip_x) view.column = -view.column;
  if (turn.transposed) {
    std::swap(view.height, view.width);
    std::swap(view.row, view.column);
  }
  return view;
}

// Leaves out the offsets, which depend on the other scans.
void cut_scan(const Blobs& blobs, size_t row, int32_t index, const StagedRect& wanted,
              Staging::Decoding decoding, Arena& arena, Counters& counters, StagedScan& scan,
              ScanParts& parts) {
  const jpeg::Header& header = *blobs[row].jpeg;
  const auto turn = pixels::Orientation::from_exif(decoding.upright ? header.orientation : 1);
  const Rect window =
      turn.to_stored({static_cast<int>(wanted.left), static_cast<int>(wanted.top),
                      static_cast<int>(wanted.width), static_cast<int>(wanted.height)},
                     header.width, header.height);
  require(!window.empty() && Rect{0, 0, header.width, header.height}.contains(window),
          "a window lies outside its image");
  const Rect mcus = mcus_under(window, header);

  auto& cutter = per_thread<Cutter>();
  if (!cutter.cut(blobs, row, mcus, counters)) return;
  for (StagedSegment& segment : cutter.segments) segment.scan = index;
  scan.decoded = {0, decoding.channels,          window.height, window.width,
                  1, kPixelBytes * window.width, kPixelBytes};
  scan.picture = upright_picture(scan.decoded, window, header, turn);
  scan.window_top = window.y;
  scan.window_left = window.x;
  scan.mcus = {mcus.y, mcus.x, mcus.height, mcus.width};
  scan.height = header.height;
  scan.width = header.width;
  scan.mcus_across = header.mcus_across();
  scan.luma_down = header.components[0].down;
  scan.luma_across = header.components[0].across;
  scan.blocks_per_mcu = header.blocks_per_mcu();
  scan.block_count = scan.blocks_per_mcu * mcus.height * mcus.width;
  scan.word_count = std::ssize(cutter.words);
  parts.segments = keep(cutter.segments, arena);
  parts.words = keep(cutter.words, arena);
  parts.quantization = keep(quantization_of(header), arena);
}

// Returns the bytes that the coefficients take, and those of the samples and pixels after them.
std::pair<size_t, size_t> claim_memory(std::span<StagedScan> scans, int64_t start) {
  int64_t end = start;
  const auto claim = [&](int64_t bytes) {
    return std::exchange(end, end + round_up(bytes, kDeviceAlignment));
  };
  for (StagedScan& scan : scans) scan.coefficients = claim(128 * scan.block_count);
  const int64_t middle = end;
  for (StagedScan& scan : scans) {
    scan.samples = claim(64 * scan.block_count);
    scan.decoded.offset = claim(scan.decoded.height * scan.decoded.row);
    scan.picture.offset += scan.decoded.offset;
  }
  return {middle - start, end - middle};
}

}  // namespace

Staging::Claims Staging::add_scans(const Blobs& blobs, size_t first_row,
                                   std::span<const StagedRect> windows, Decoding decoding,
                                   std::span<StagedScan> scans) {
  require(windows.size() == scans.size() && first_row + scans.size() <= blobs.size(),
          "scans do not match their batch");
  Books books;
  std::vector<ScanParts> parts(scans.size());
  for (size_t i = 0; i < scans.size(); ++i) {
    const Blobs::Blob& blob = blobs[first_row + i];
    parts[i].new_books_begin = books.all.size();
    for (int c = 0; blob.baseline() && c < blob.jpeg->component_count; ++c) {
      parts[i].books[2 * c] = books.note(blob.jpeg->components[c].dc_codes);
      parts[i].books[2 * c + 1] = books.note(blob.jpeg->components[c].ac_codes);
    }
    parts[i].new_books_end = books.all.size();
  }

  threads_.pool().run(scans.size(), ThreadPool::Priority::kNormal, [&](size_t i) {
    Stopwatch stopwatch;
    scans[i] = {};
    if (!blobs[first_row + i].baseline()) return;
    for (size_t book = parts[i].new_books_begin; book < parts[i].new_books_end; ++book) {
      books.all[book].table = keep(build_book(books.all[book].definition), arena_);
    }
    cut_scan(blobs, first_row + i, static_cast<int32_t>(i), windows[i], decoding, arena_,
             threads_.counters(), scans[i], parts[i]);
    stopwatch.lap(threads_.counters().decoding);
  });

  for (Books::Book& book : books.all) book.at = add(book.table);
  for (size_t i = 0; i < scans.size(); ++i) {
    if (parts[i].segments.empty()) continue;
    scans[i].words_at = add(parts[i].words);
    scans[i].quantization_at = add(parts[i].quantization);
    for (int k = 0; k < 2 * blobs[first_row + i].jpeg->component_count; ++k) {
      scans[i].books_at[k] = books.all[parts[i].books[k]].at;
    }
  }
  const size_t at = reserve(0);
  for (const ScanParts& scan : parts) add(scan.segments, alignof(StagedSegment));
  const auto [coefficient_bytes, other_bytes] = claim_memory(scans, decoding.memory);
  return {at, (size_ - at) / sizeof(StagedSegment), coefficient_bytes, other_bytes};
}

}  // namespace feedline::engine
