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

Verdict ProgressiveDecoder::open(const Header& header) {
  header_ = &header;
  if (!parse_scans(header, scans_)) return Verdict::kIrregular;
  const Progression progression = judge(header, scans_);
  if (progression == Progression::kOutOfOrder) return Verdict::kIrregular;
  complete_ = progression == Progression::kComplete;
  readers_.resize(scans_.size());
  for (size_t i = 0; i < scans_.size(); ++i) {
    const Verdict verdict = readers_[i].open(header, scans_[i]);
    if (verdict != Verdict::kRegular) return verdict;
  }
  return Verdict::kRegular;
}

Verdict ProgressiveDecoder::walk(int stride, std::vector<Mark>& marks, Planes& planes) {
  marks.clear();
  for (ScanReader& reader : readers_) reader.seek(0, {});
  for (int y = 0; y < header_->mcus_down(); ++y) {
    if (y % stride == 0) {
      for (const ScanReader& reader : readers_) marks.push_back(reader.mark());
    }
    if (const Verdict verdict = decode_row(y, planes); verdict != Verdict::kRegular) return verdict;
  }
  // libjpeg estimates missing coefficients from the neighbouring blocks. Such a file has been read
  // only to learn whether it was cut.
  return complete_ ? Verdict::kRegular : Verdict::kIrregular;
}

bool ProgressiveDecoder::decode_window(const Marks& marks, Planes& planes) {
  const int scans = static_cast<int>(scans_.size());
  if (!complete_ || !marks.fit({header_->mcus_down(), scans})) return false;
  const auto mark = [&](int y, int scan) { return marks.at[y / marks.stride * scans + scan]; };
  int y = planes.mcus().y - planes.mcus().y % marks.stride;
  for (int scan = 0; scan < scans; ++scan) {
    if (!readers_[scan].seek(y, mark(y, scan))) return false;
  }
  while (y < planes.mcus().bottom()) {
    if (decode_row(y++, planes) != Verdict::kRegular) return false;
    if (y % marks.stride || y == header_->mcus_down()) continue;
    // Arriving at the next mark in its very state proves both marks.
    for (int scan = 0; scan < scans; ++scan) {
      const Mark reached = readers_[scan].mark(), expected = mark(y, scan);
      if (std::memcmp(&reached, &expected, sizeof(Mark))) return false;
    }
  }
  return true;
}

Verdict ProgressiveDecoder::decode_row(int y, Planes& planes) {
  const pixels::Rect& wanted = planes.mcus();
  const int count = y >= wanted.y && y < wanted.bottom() ? wanted.width : 0;
  const size_t mcu_bytes = 64 * sizeof(int16_t) * header_->blocks_per_mcu();
  auto* blocks = reinterpret_cast<int16_t*>(blocks_.reserve(mcu_bytes * wanted.width));
  std::memset(blocks, 0, mcu_bytes * count);
  nonzero_.assign(header_->mcus_across() * header_->blocks_per_mcu(), 0);
  const McuRow row{y, nonzero_.data(), blocks, wanted.x, count};
  for (ScanReader& reader : readers_) {
    if (const Verdict verdict = reader.read(row); verdict != Verdict::kRegular) return verdict;
  }
  if (count) planes.reconstruct(blocks, wanted.x, y, count);
  return Verdict::kRegular;
}

}  // namespace feedline::jpeg
