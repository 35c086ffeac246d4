// Scans TFRecord files. A record is a 64-bit length, its checksum, the content and its checksum.
#pragma once

#include <string>
#include <vector>

#include "runtime/bytes.h"

namespace feedline::records {

enum class Damage { kNone = 0, kChecksum = 1, kNotAnExample = 2 };

// A record's numbers in a Scan: its Damage, offset and length, whether it has a feature that no
// earlier record of the Scan has, and then the numbers of each wanted feature.
constexpr size_t kRecordColumns = 4;
// Kind (0 if the record lacks it), offset, length and count.
constexpr size_t kFeatureColumns = 4;

struct Scan {
  std::vector<int64_t> table;
  size_t consumed = 0;
  // The length of the record at `consumed` is damaged, so no later record can be found.
  bool lost = false;
};

// The checksum as a file stores it.
uint32_t masked_crc32c(Bytes bytes);

// Verifies the whole records at the start of `bytes`, and finds the features called `names`.
Scan scan_records(Bytes bytes, std::span<const std::string> names);

}  // namespace feedline::records
