#include "jpeg/decoder.h"

#include "jpeg/segments.h"

namespace feedline::jpeg {

Decoder::Result Decoder::decode(const Header& header, const pixels::Rect& window, int channels) {
  if (!stream_.load(header)) return {Verdict::kIrregular};
  lanes_.assign(header);
  lanes_.tables().prepare_skipping(header);
  const int stride = mark_stride(header);
  const Verdict verdict = walk(header, stream_, lanes_.tables(), stride, marks_);
  if (verdict != Verdict::kRegular) return {verdict};

  planes_.assign(header, window);
  if (!decode_segments(header, stream_, {stride, marks_}, lanes_, planes_))
    return {Verdict::kIrregular};
  return {Verdict::kRegular, planes_.to_pixels(channels, pixels_)};
}

}  // namespace feedline::jpeg
