#include "records/recordio.h"

#include <algorithm>
#include <stdexcept>

namespace feedline::records {
namespace {

constexpr uint8_t kMagic[4] = {0x0A, 0x23, 0xD7, 0xCE};
constexpr int kLengthBits = 29;
constexpr size_t kWord = 4;
enum Part : uint32_t { kWhole, kFirst, kMiddle, kLast };

// Where each part ends: at every aligned magic word, and at the end.
std::vector<size_t> part_ends(Bytes record) {
  std::vector<size_t> ends;
  for (size_t at = 0; at + kWord <= record.size(); at += kWord) {
    if (load<uint32_t>(&record[at]) == load<uint32_t>(kMagic)) ends.push_back(at);
  }
  ends.push_back(record.size());
  return ends;
}

uint8_t* write_part(Part kind, Bytes content, uint8_t* out) {
  const uint32_t word = kind << kLengthBits | static_cast<uint32_t>(content.size());
  out = std::ranges::copy(kMagic, out).out;
  for (size_t byte = 0; byte < kWord; ++byte) *out++ = static_cast<uint8_t>(word >> 8 * byte);
  out = std::ranges::copy(content, out).out;
  return std::fill_n(out, -content.size() % kWord, 0);
}

}  // namespace

FramedRecord::FramedRecord(Bytes record) : record_(record) {
  if (record.size() >> kLengthBits) throw std::invalid_argument("a record must be under 512 MiB");
  part_ends_ = part_ends(record);
}

size_t FramedRecord::size() const {
  // Each cut trades one word for two.
  return round_up(record_.size(), kWord) + kWord * (part_ends_.size() + 1);
}

void FramedRecord::write(uint8_t* out) const {
  size_t begin = 0;
  for (const size_t end : part_ends_) {
    const bool first = begin == 0, last = end == record_.size();
    const Part kind = first ? (last ? kWhole : kFirst) : (last ? kLast : kMiddle);
    out = write_part(kind, record_.subspan(begin, end - begin), out);
    begin = end + kWord;
  }
}

}  // namespace feedline::records
