#include "jpeg/decoder.h"

#include "jpeg/segments.h"

namespace feedline::jpeg {

Decoder::Result Decoder::decode(const Header& header, const Request& request,
                                const std::optional<Marks>& known, int stride) {
  lanes_.assign(header);
  if (known && known->fit(header)) {
    planes_.assign(header, request);
    const int end = (planes_.mcus().bottom() - 1) * header.mcus_across() + planes_.mcus().right();
    const size_t next_mark = divide_up(end, known->stride);
    const size_t bits = next_mark < known->at.size() ? known->at[next_mark].bit : Stream::kAll;
    if (stream_.load(header, bits) && decode_segments(header, stream_, *known, lanes_, planes_)) {
      return {Verdict::kRegular, planes_.to_pixels(pixels_)};
    }
  }

  if (!stream_.load(header, Stream::kAll)) return {Verdict::kIrregular};
  lanes_.tables().prepare_skipping(header);
  const Verdict verdict = walk(header, stream_, lanes_.tables(), stride, marks_);
  if (verdict != Verdict::kRegular) return {verdict};
  // Only now, so that a small file which claims a huge picture takes no memory.
  planes_.assign(header, request);
  const Marks noted{stride, marks_};
  if (!decode_segments(header, stream_, noted, lanes_, planes_)) return {Verdict::kIrregular};
  return {Verdict::kRegular, planes_.to_pixels(pixels_), noted};
}

}  // namespace feedline::jpeg
