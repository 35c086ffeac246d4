#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "records/example.h"
#include "records/recordio.h"
#include "records/tfrecord.h"

namespace feedline::bindings {
namespace {

nb::tuple scan_records(const nb::bytes& data, const std::vector<std::string>& names) {
  const Bytes bytes = span_of(data);
  records::Scan scan;
  {
    nb::gil_scoped_release released;
    scan = records::scan_records(bytes, names);
  }
  const nb::bytes table(scan.table.data(), scan.table.size() * sizeof(int64_t));
  return nb::make_tuple(table, scan.consumed, scan.lost);
}

nb::list feature_names(const nb::bytes& example) {
  std::vector<records::Feature> features;
  if (!records::parse_example(span_of(example), features)) features.clear();
  nb::list names;
  for (const auto& feature : features) {
    names.append(nb::bytes(feature.name.data(), feature.name.size()));
  }
  return names;
}

nb::list feature_values(int kind, const nb::bytes& list) {
  const auto values = records::parse_list(static_cast<records::Kind>(kind), span_of(list));
  if (!values) throw nb::value_error("it is not a list of values");
  nb::list result;
  for (const Bytes string : values->strings) result.append(nb::bytes(string.data(), string.size()));
  for (const float number : values->floats) result.append(number);
  for (const int64_t number : values->integers) result.append(number);
  return result;
}

nb::bytes frame_record(const nb::bytes& content) {
  const records::FramedRecord record(span_of(content));
  const nb::bytes framed(static_cast<const char*>(nullptr), record.size());
  record.write(static_cast<uint8_t*>(const_cast<void*>(framed.data())));
  return framed;
}

}  // namespace

void bind_records(nb::module_& module) {
  using namespace nb::literals;
  module.def("scan_records", &scan_records, "data"_a, "names"_a);
  module.def("masked_crc32c",
             [](const nb::bytes& data) { return records::masked_crc32c(span_of(data)); });
  module.def("feature_names", &feature_names, "example"_a);
  module.def("feature_values", &feature_values, "kind"_a, "list"_a);
  module.def("frame_record", &frame_record, "content"_a);
}

}  // namespace feedline::bindings
