// Splits packets into the NAL units of H.264 and H.265 or the OBUs of AV1, and reads their bits.
#pragma once

#include <algorithm>

#include "runtime/bytes.h"

namespace feedline::video {

// Past the end it reads zeros.
class BitReader {
 public:
  // In `escaped` bytes, a 3 after two zeros is not data.
  BitReader(Bytes bytes, bool escaped) : bytes_(bytes), escaped_(escaped) {}

  uint32_t read(int count) {
    uint32_t value = 0;
    for (; count > 0; --count) {
      if (!left_) refill();
      value = value << 1 | (byte_ >> --left_ & 1);
    }
    return value;
  }

  // An unsigned exponential Golomb code.
  uint32_t read_golomb() {
    int zeros = 0;
    while (zeros < 30 && !read(1)) ++zeros;
    return (1u << zeros) - 1 + read(zeros);
  }

 private:
  void refill() {
    if (escaped_ && zeros_ >= 2 && next_ < bytes_.size() && bytes_[next_] == 3) ++next_, zeros_ = 0;
    byte_ = next_ < bytes_.size() ? bytes_[next_++] : 0;
    zeros_ = byte_ ? 0 : zeros_ + 1;
    left_ = 8;
  }

  Bytes bytes_;
  bool escaped_;
  size_t next_ = 0;
  int byte_ = 0, left_ = 0, zeros_ = 0;
};

// Takes a big-endian number off the front of `bytes`, as far as they reach.
inline size_t take_number(Bytes& bytes, size_t length) {
  size_t value = 0;
  for (; length > 0 && !bytes.empty(); --length, bytes = bytes.subspan(1))
    value = value << 8 | bytes[0];
  return value;
}

template <class Visit>
void visit_unit(Bytes unit, Visit& visit) {
  while (!unit.empty() && unit.back() == 0) unit = unit.first(unit.size() - 1);
  if (!unit.empty()) visit(unit);
}

// Each unit follows its length, or with no `length_bytes` a start code. Returns whether the lengths
// add up. No unit that it visits is empty.
template <class Visit>
bool for_each_unit(Bytes bytes, int length_bytes, Visit visit) {
  while (length_bytes && !bytes.empty()) {
    const size_t length = take_number(bytes, length_bytes);
    if (length > bytes.size()) return false;
    visit_unit(bytes.first(length), visit);
    bytes = bytes.subspan(length);
  }
  for (bool is_first = true; !bytes.empty(); is_first = false) {
    const auto* code = static_cast<const uint8_t*>(memmem(bytes.data(), bytes.size(), "\0\0\1", 3));
    const size_t length = code ? code - bytes.data() : bytes.size();
    if (!is_first) visit_unit(bytes.first(length), visit);
    bytes = bytes.subspan(std::min(length + 3, bytes.size()));
  }
  return true;
}

// The units in an avcC or hvcC record of ISO/IEC 14496-15. Returns the packets' `length_bytes`.
template <class Visit>
int for_each_configured_unit(Bytes record, bool is_h264, Visit visit) {
  record = record.subspan(std::min<size_t>(is_h264 ? 4 : 21, record.size()));
  const int length_bytes = static_cast<int>(take_number(record, 1) & 3) + 1;
  const size_t groups = is_h264 ? 2 : take_number(record, 1);
  for (size_t group = 0; group < groups; ++group) {
    const size_t mask = !is_h264 ? 0xffff : group == 0 ? 31 : 255;
    for (size_t left = take_number(record, is_h264 ? 1 : 3) & mask; left > 0; --left) {
      const size_t length = take_number(record, 2);
      if (length > record.size()) return length_bytes;
      visit_unit(record.first(length), visit);
      record = record.subspan(length);
    }
  }
  return length_bytes;
}

// Calls `visit(type, payload)`. Returns whether the lengths add up.
template <class Visit>
bool for_each_obu(Bytes bytes, Visit visit) {
  while (!bytes.empty()) {
    const size_t header = take_number(bytes, 1);
    if (header & 4) take_number(bytes, 1);
    size_t length = header & 2 ? 0 : bytes.size();
    for (int shift = 0; header & 2 && shift < 56; shift += 7) {
      const size_t byte = take_number(bytes, 1);
      length |= (byte & 127) << shift;
      if (byte < 128) break;
    }
    if (length > bytes.size()) return false;
    visit(static_cast<int>(header >> 3 & 15), bytes.first(length));
    bytes = bytes.subspan(length);
  }
  return true;
}

}  // namespace feedline::video
