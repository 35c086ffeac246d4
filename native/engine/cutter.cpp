#include "engine/cutter.h"

namespace feedline::engine {

using pixels::Rect;

bool Cutter::cut(const Blobs& blobs, size_t row, const Rect& mcus, Counters& counters) {
  const Blobs::Blob& blob = blobs[row];
  const jpeg::Header& header = *blob.jpeg;
  if (const auto& known = blob.marks; known && known->fit(jpeg::Steps::of(header))) {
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
  const int stride =
      blob.key ? *marks::storable_stride(header, blob.bytes.size()) : jpeg::mark_stride(header);
  if (walk(header, stream_, tables_, stride, marks_, nullptr) != jpeg::Verdict::kRegular)
    return false;
  const jpeg::Marks noted{stride, marks_};
  blobs.keep_marks(row, noted);
  ++counters.marks_misses;
  return cut_at(header, noted, mcus);
}

bool Cutter::cut_at(const jpeg::Header& header, const jpeg::Marks& marks, const Rect& mcus) {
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

uint32_t Cutter::copy_bits(uint32_t begin, uint32_t end) {
  const size_t first = begin / 32, stop = divide_up<size_t>(end, 32);
  const size_t shared = first + 1 == copied_to_, at = words.size() - shared;
  words.resize(at + stop - first);
  for (size_t i = 0; i < stop - first; ++i) {
    words[at + i] = __builtin_bswap32(load<uint32_t>(stream_.data() + 4 * (first + i)));
  }
  copied_to_ = stop;
  return static_cast<uint32_t>(32 * at + begin % 32);
}

}  // namespace feedline::engine
