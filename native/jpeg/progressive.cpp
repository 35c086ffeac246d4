#include "jpeg/progressive.h"

#include <algorithm>

namespace feedline::jpeg {
namespace {

enum class Progression { kComplete, kIncomplete, kOutOfOrder };

// Each bit of each coefficient must come once, from the top down, and DC coefficients first.
Progression judge(const Header& header, std::span<const Scan> scans) {
  constexpr int8_t kUnseen = -1;
  std::array<int8_t, 64 * kMaxComponents> lowest_bits;
  lowest_bits.fill(kUnseen);
  for (const Scan& scan : scans) {
    for (int i = 0; i < scan.component_count; ++i) {
      int8_t* lowest = &lowest_bits[64 * scan.components[i]];
      if (scan.first > 0 && lowest[0] == kUnseen) return Progression::kOutOfOrder;
      for (int k = scan.first; k <= scan.last; ++k) {
        if (lowest[k] != (scan.refines ? scan.low_bit + 1 : kUnseen))
          return Progression::kOutOfOrder;
        lowest[k] = static_cast<int8_t>(scan.low_bit);
      }
    }
  }
  const int count = 64 * header.component_count;
  return std::count(lowest_bits.begin(), lowest_bits.begin() + count, 0) == count
             ? Progression::kComplete
             : Progression::kIncomplete;
}

}  // namespace

Verdict ProgressiveDecoder::decode(const Header& header, const Request& request, Planes& planes) {
  if (!parse_scans(header, scans_)) return Verdict::kIrregular;
  const Progression progression = judge(header, scans_);
  if (progression == Progression::kOutOfOrder) return Verdict::kIrregular;
  readers_.resize(scans_.size());
  for (size_t i = 0; i < scans_.size(); ++i) {
    const Verdict verdict = readers_[i].start(header, scans_[i]);
    if (verdict != Verdict::kRegular) return verdict;
  }
  planes.assign(header, request);
  const Verdict verdict = decode_rows(header, planes);
  // libjpeg estimates missing coefficients from the neighbouring blocks. Such a file is read all
  // the same, to learn whether it was cut.
  return verdict == Verdict::kRegular && progression == Progression::kIncomplete
             ? Verdict::kIrregular
             : verdict;
}

Verdict ProgressiveDecoder::decode_rows(const Header& header, Planes& planes) {
  const pixels::Rect& wanted = planes.mcus();
  const size_t bytes = 64 * sizeof(int16_t) * header.blocks_per_mcu() * wanted.width;
  auto* blocks = reinterpret_cast<int16_t*>(blocks_.reserve(bytes));
  for (int y = 0; y < header.mcu_count() / header.mcus_across(); ++y) {
    const bool is_wanted = y >= wanted.y && y < wanted.bottom();
    if (is_wanted) std::memset(blocks, 0, bytes);
    nonzero_.assign(header.mcus_across() * header.blocks_per_mcu(), 0);
    const McuRow row{y, nonzero_.data(), blocks, wanted.x, is_wanted ? wanted.width : 0};
    for (ScanReader& reader : readers_) {
      if (const Verdict verdict = reader.read(row); verdict != Verdict::kRegular) return verdict;
    }
    if (is_wanted) planes.reconstruct(blocks, wanted.x, y, wanted.width);
  }
  return Verdict::kRegular;
}

}  // namespace feedline::jpeg
