#include "jpeg/decoder.h"

#include "jpeg/segments.h"

namespace feedline::jpeg {

Decoder::Result Decoder::decode(const Header& header, const Request& request,
                                const std::optional<Marks>& known, int stride) {
  return header.progressive ? decode_progressive(header, request, known, stride)
                            : decode_baseline(header, request, known, stride);
}

Decoder::Result Decoder::decode_progressive(const Header& header, const Request& request,
                                            const std::optional<Marks>& known, int stride) {
  Verdict verdict = progressive_.open(header);
  if (verdict != Verdict::kRegular) return {verdict};
  planes_.assign(header, request);
  if (known && progressive_.decode_window(*known, planes_)) {
    return {Verdict::kRegular, planes_.to_pixels(pixels_)};
  }
  verdict = progressive_.walk(stride, marks_, planes_);
  if (verdict != Verdict::kRegular) return {verdict};
  return {verdict, planes_.to_pixels(pixels_), Marks{stride, marks_}};
}

Decoder::Result Decoder::decode_baseline(const Header& header, const Request& request,
                                         const std::optional<Marks>& known, int stride) {
  lanes_.assign(header);
  if (known && known->fit(Steps::of(header))) {
    planes_.assign(header, request);
    const int end = (planes_.mcus().bottom() - 1) * header.mcus_across() + planes_.mcus().right();
    const size_t next_mark = divide_up(end, known->stride);
    const size_t bits = next_mark < known->at.size() ? known->at[next_mark].bit : Stream::kAll;
    if (stream_.load(header, bits) && decode_segments(header, stream_, *known, lanes_, planes_)) {
      return {Verdict::kRegular, planes_.to_pixels(pixels_)};
    }
  }

  if (!stream_.load(header, Stream::kAll)) return {Verdict::kIrregular};
  // A block takes at least two bits. A small file that claims a huge picture must take no memory.
  const bool plausible =
      stream_.bit_count() / 2 >= int64_t{header.mcu_count()} * header.blocks_per_mcu();
  if (plausible) planes_.assign(header, request);
  const Verdict verdict =
      walk(header, stream_, lanes_.tables(), stride, marks_, plausible ? &planes_ : nullptr);
  if (verdict != Verdict::kRegular) return {verdict};
  return {verdict, planes_.to_pixels(pixels_), Marks{stride, marks_}};
}

}  // namespace feedline::jpeg
