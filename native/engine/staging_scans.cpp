// Cuts the segments under a window out of a JPEG's scan, and builds the tables that decode them.

#include <string_view>
#include <unordered_map>

#include "engine/arguments.h"
#include "engine/staging.h"
#include "jpeg/lanes.h"
#include "jpeg/walk.h"
#include "pixels/orientation.h"

namespace feedline::engine {
namespace {

using pixels::Rect;

template <class T>
Bytes keep(const std::vector<T>& values, Arena& arena) {
  const size_t size = values.size() * sizeof(T);
  return {static_cast<uint8_t*>(std::memcpy(arena.allocate(size), values.data(), size)), size};
}

StagedRect staged(const Rect& rect) { return {rect.y, rect.x, rect.height, rect.width}; }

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

// One for each thread: it keeps its memory and tables from image to image.
class Cutter {
 public:
  std::vector<StagedSegment> segments;
  std::vector<uint32_t> words;

  // False if the scan is not regular.
  bool cut(const Blobs& blobs, size_t row, const Rect& mcus, Counters& counters) {
    const Blobs::Blob& blob = blobs[row];
    const jpeg::Header& header = *blob.jpeg;
    if (const auto& known = blob.marks; known && known->fit(header)) {
      const int end = (mcus.bottom() - 1) * header.mcus_across() + mcus.right();
      const size_t next = divide_up(end, known->stride);
      const size_t bits = next < known->at.size() ? known->at[next].bit : jpeg::Stream::kAll;
      if (stream_.load(header, bits) && cut_at(header, *known, mcus)) {
        ++counters.marks_hits;
        return true;
      }
    }

    if (!stream_.load(header, jpeg::Stream::kAll)) return false;
    tables_.assign(header);
    tables_.prepare_skipping(header);
    const int stride =
        blob.key ? *marks::storable_stride(header, blob.bytes.size()) : jpeg::mark_stride(header);
    if (walk(header, stream_, tables_, stride, marks_) != jpeg::Verdict::kRegular) return false;
    const jpeg::Marks noted{stride, marks_};
    blobs.keep_marks(row, noted);
    ++counters.marks_misses;
    return cut_at(header, noted, mcus);
  }

 private:
  // False if the marks contradict the stream.
  bool cut_at(const jpeg::Header& header, const jpeg::Marks& marks, const Rect& mcus) {
    segments.clear();
    words.clear();
    copied_to_ = 0;
    const int period = header.restart_interval ? header.restart_interval : header.mcu_count();
    for (int y = mcus.y; y < mcus.bottom(); ++y) {
      const int row_end = y * header.mcus_across() + mcus.right();
      for (int mcu = row_end - mcus.width; mcu < row_end;) {
        const int mark = mcu / marks.stride, interval = mcu / period;
        const int start = std::max(mark * marks.stride, interval * period);
        mcu = std::min({row_end, (mark + 1) * marks.stride, (interval + 1) * period});
        if (segments.empty() || segments.back().mcu != start) {
          if (static_cast<size_t>(interval) >= stream_.interval_count()) return false;
          const jpeg::Mark state = start == interval * period
                                       ? jpeg::Mark{stream_.interval_start(interval), {}}
                                       : marks.at[mark];
          uint32_t end = stream_.interval_start(interval + 1);
          if (mark + 1 < std::ssize(marks.at)) end = std::min(end, +marks.at[mark + 1].bit);
          if (state.bit >= end) return false;
          segments.push_back(
              {0, copy_bits(state.bit, end), start, 0, {state.dc[0], state.dc[1], state.dc[2]}});
        }
        segments.back().count = mcu - start;
      }
    }
    return true;
  }

  // Returns where `begin` lies in the words. A range that starts in the last word copied shares it.
  uint32_t copy_bits(uint32_t begin, uint32_t end) {
    const size_t first = begin / 32, stop = divide_up<size_t>(end, 32);
    const size_t shared = first + 1 == copied_to_, at = words.size() - shared;
    words.resize(at + stop - first);
    for (size_t i = 0; i < stop - first; ++i) {
      words[at + i] = __builtin_bswap32(load<uint32_t>(stream_.data() + 4 * (first + i)));
    }
    copied_to_ = stop;
    return static_cast<uint32_t>(32 * at + begin % 32);
  }

  jpeg::Stream stream_;
  jpeg::Tables tables_;
  std::vector<jpeg::Mark> marks_;
  size_t copied_to_ = 0;  // in words of the stream
};

struct ScanParts {
  Bytes segments, words, quantization;
};

ScanParts cut_scan(const Blobs& blobs, size_t row, int32_t index, const StagedRect& wanted,
                   bool upright, Arena& arena, Counters& counters, StagedScan& scan) {
  const jpeg::Header& header = *blobs[row].jpeg;
  const auto turn = pixels::Orientation::from_exif(upright ? header.orientation : 1);
  const Rect window =
      turn.to_stored({static_cast<int>(wanted.left), static_cast<int>(wanted.top),
                      static_cast<int>(wanted.width), static_cast<int>(wanted.height)},
                     header.width, header.height);
  require(!window.empty() && Rect{0, 0, header.width, header.height}.contains(window),
          "a window lies outside its image");
  const Rect mcus = mcus_under(window, header);

  thread_local const auto cutter = std::make_unique<Cutter>();
  if (!cutter->cut(blobs, row, mcus, counters)) return {};
  for (StagedSegment& segment : cutter->segments) segment.scan = index;
  scan = {.flip_y = turn.flip_y,
          .flip_x = turn.flip_x,
          .transposed = turn.transposed,
          .window = staged(window),
          .mcus = staged(mcus),
          .height = header.height,
          .width = header.width,
          .mcus_across = header.mcus_across(),
          .luma_down = header.components[0].down,
          .luma_across = header.components[0].across,
          .blocks_per_mcu = header.blocks_per_mcu(),
          .words_at = 0,
          .word_count = std::ssize(cutter->words),
          .quantization_at = 0,
          .books_at = {}};
  return {keep(cutter->segments, arena), keep(cutter->words, arena),
          keep(quantization_of(header), arena)};
}

}  // namespace

Staging::Segments Staging::add_scans(const Blobs& blobs, size_t first_row,
                                     std::span<const StagedRect> windows, bool upright,
                                     std::span<StagedScan> scans) {
  require(windows.size() == scans.size() && first_row + scans.size() <= blobs.size(),
          "scans do not match their batch");
  std::vector<ScanParts> parts(scans.size());
  threads_.pool().run(scans.size(), ThreadPool::Priority::kNormal, [&](size_t i) {
    Stopwatch stopwatch;
    scans[i] = {};
    if (!blobs[first_row + i].jpeg) return;
    parts[i] = cut_scan(blobs, first_row + i, static_cast<int32_t>(i), windows[i], upright, arena_,
                        threads_.counters(), scans[i]);
    stopwatch.lap(threads_.counters().decoding);
  });

  // Most files use the standard's example codes, so one copy serves them all.
  std::unordered_map<std::string_view, size_t> books;
  const auto book_at = [&](Bytes codes) {
    const auto [book, is_new] =
        books.try_emplace({reinterpret_cast<const char*>(codes.data()), codes.size()});
    if (is_new) book->second = add(keep(build_book(codes), arena_));
    return book->second;
  };
  for (size_t i = 0; i < scans.size(); ++i) {
    if (parts[i].segments.empty()) continue;
    scans[i].words_at = add(parts[i].words);
    scans[i].quantization_at = add(parts[i].quantization);
    const jpeg::Header& header = *blobs[first_row + i].jpeg;
    for (int c = 0; c < header.component_count; ++c) {
      scans[i].books_at[2 * c] = book_at(header.components[c].dc_codes);
      scans[i].books_at[2 * c + 1] = book_at(header.components[c].ac_codes);
    }
  }

  const size_t at = reserve(0);
  for (const ScanParts& scan : parts) add(scan.segments, alignof(StagedSegment));
  return {at, (size_ - at) / sizeof(StagedSegment)};
}

}  // namespace feedline::engine
