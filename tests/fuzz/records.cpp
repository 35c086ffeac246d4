// TFRecord's framing, and tf.Example on its own, since a mutation rarely passes a checksum.
#include <cstdlib>

#include "records/example.h"
#include "records/tfrecord.h"

using namespace feedline;
using namespace feedline::records;

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes bytes{data, size};
  const std::string names[] = {"image", "label"};
  const Scan scan = scan_records(bytes, names);
  require(scan.consumed <= size);
  require(scan.table.size() % (kRecordColumns + std::size(names) * kFeatureColumns) == 0);

  std::vector<Feature> features;
  if (!parse_example(bytes, features)) return 0;
  for (const Feature& feature : features) {
    require(feature.bytes.data() >= data &&
            feature.bytes.data() + feature.bytes.size() <= data + size);
    if (feature.kind == Kind::kOneString) continue;
    const auto values = parse_list(feature.kind, feature.bytes);
    require(values && std::ssize(values->strings) + std::ssize(values->floats) +
                              std::ssize(values->integers) ==
                          feature.count);
  }
  return 0;
}
