#include "records/tfrecord.h"

#include <algorithm>
#include <unordered_set>

#include "records/crc32c.h"
#include "records/example.h"

namespace feedline::records {
namespace {

constexpr size_t kLengthBytes = 8, kChecksumBytes = 4;
constexpr size_t kHeaderBytes = kLengthBytes + kChecksumBytes;

// The checksum follows its bytes.
bool is_intact(Bytes bytes) {
  return masked_crc32c(bytes) == load<uint32_t>(bytes.data() + bytes.size());
}

}  // namespace

uint32_t masked_crc32c(Bytes bytes) { return std::rotr(crc32c(bytes), 15) + 0xA282EAD8u; }

Scan scan_records(Bytes bytes, std::span<const std::string> names) {
  Scan scan;
  std::vector<Feature> features;
  std::unordered_set<std::string_view> seen;
  const auto offset_of = [&](Bytes part) { return part.data() - bytes.data(); };
  for (Bytes rest = bytes; rest.size() >= kHeaderBytes; rest = bytes.subspan(scan.consumed)) {
    scan.lost = !is_intact(rest.first(kLengthBytes));
    const uint64_t length = load<uint64_t>(rest.data());
    const size_t room = rest.size() - kHeaderBytes;
    if (scan.lost || room < kChecksumBytes || length > room - kChecksumBytes) break;

    const Bytes content = rest.subspan(kHeaderBytes, length);
    const Damage damage = !is_intact(content)                 ? Damage::kChecksum
                          : !parse_example(content, features) ? Damage::kNotAnExample
                                                              : Damage::kNone;
    if (damage != Damage::kNone) features.clear();
    bool has_new_name = false;
    for (const Feature& feature : features) has_new_name |= seen.insert(feature.name).second;
    scan.table.insert(scan.table.end(), {static_cast<int64_t>(damage), offset_of(content),
                                         std::ssize(content), has_new_name});
    for (const std::string& name : names) {
      // Of two entries with one name, the last counts.
      const auto found = std::ranges::find(features.rbegin(), features.rend(),
                                           std::string_view(name), &Feature::name);
      if (found == features.rend()) {
        scan.table.insert(scan.table.end(), kFeatureColumns, 0);
      } else {
        scan.table.insert(scan.table.end(),
                          {static_cast<int64_t>(found->kind), offset_of(found->bytes),
                           std::ssize(found->bytes), found->count});
      }
    }
    scan.consumed += kHeaderBytes + length + kChecksumBytes;
  }
  return scan;
}

}  // namespace feedline::records
