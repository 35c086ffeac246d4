#include "jpeg/decoder.h"

#include "jpeg/segments.h"

namespace feedline::jpeg {
namespace {

// Reading every value in one pass costs about as much as skipping them all and then decoding this
// share in lanes.
constexpr double kShareForOnePass = 0.6;

bool suits_one_pass(const Header& header, const Request& request, const Stream& stream) {
  const double wanted =
      1.0 * request.window.width * request.window.height * request.reduction * request.reduction;
  // A block takes at least two bits. A small file that claims a huge picture must take no memory.
  return wanted >= kShareForOnePass * header.width * header.height &&
         stream.bit_count() / 2 >= int64_t{header.mcu_count()} * header.blocks_per_mcu();
}

}  // namespace

Decoder::Result Decoder::decode(const Header& header, const Request& request,
                                const std::optional<Marks>& known, int stride) {
  if (header.progressive) {
    const Verdict verdict = progressive_.decode(header, request, planes_);
    if (verdict != Verdict::kRegular) return {verdict};
    return {verdict, planes_.to_pixels(pixels_)};
  }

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
  if (suits_one_pass(header, request, stream_)) {
    planes_.assign(header, request);
    const Verdict verdict =
        walk_and_reconstruct(header, stream_, lanes_.tables(), stride, marks_, planes_);
    if (verdict != Verdict::kRegular) return {verdict};
    return {verdict, planes_.to_pixels(pixels_), Marks{stride, marks_}};
  }

  lanes_.tables().prepare_skipping(header);
  const Verdict verdict = walk(header, stream_, lanes_.tables(), stride, marks_);
  if (verdict != Verdict::kRegular) return {verdict};
  planes_.assign(header, request);
  const Marks noted{stride, marks_};
  if (!decode_segments(header, stream_, noted, lanes_, planes_)) return {Verdict::kIrregular};
  return {Verdict::kRegular, planes_.to_pixels(pixels_), noted};
}

}  // namespace feedline::jpeg
