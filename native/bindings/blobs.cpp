#include "engine/blobs.h"

#include "bindings/bindings.h"
#include "jpeg/markers.h"
#include "runtime/require.h"

namespace feedline::bindings {
namespace {

using engine::Blobs;

void copy_in(Blobs& blobs, size_t row, nb::handle data) {
  Py_buffer view;
  if (PyObject_GetBuffer(data.ptr(), &view, PyBUF_SIMPLE)) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> held(&view, PyBuffer_Release);
  blobs.copy_in(row, {static_cast<const uint8_t*>(view.buf), static_cast<size_t>(view.len)});
}

void read(Blobs& blobs, engine::Threads& threads, const nb::bytes& prefix, const nb::bytes& names,
          Array<const int64_t> name_starts, Array<const int64_t> offsets,
          Array<const int64_t> lengths, Array<const int64_t, 2> stamps, int64_t limit) {
  require(stamps.shape(1) * sizeof(int64_t) == sizeof(Stamp), "a stamp has four numbers");
  const engine::Ranges ranges{
      text_of(prefix),      text_of(names),
      span_of(name_starts), span_of(offsets),
      span_of(lengths),     {reinterpret_cast<const Stamp*>(stamps.data()), stamps.shape(0)}};
  nb::gil_scoped_release released;
  blobs.read(threads, ranges, limit);
}

void describe(const Blobs& blobs, Array<int64_t, 2> table) {
  require(table.shape(0) == 5 && table.shape(1) == blobs.size(),
          "a table does not match its batch");
  for (size_t row = 0; row < blobs.size(); ++row) {
    const auto& [bytes, error, jpeg, key, marks] = blobs[row];
    table(0, row) = error;
    table(1, row) = std::ssize(bytes);
    table(2, row) = jpeg ? jpeg->height : 0;
    table(3, row) = jpeg ? jpeg->width : 0;
    table(4, row) = jpeg ? jpeg->orientation : 0;
  }
}

void concatenate(const Blobs& blobs, Array<uint8_t> out) {
  std::span<uint8_t> room = span_of(out);
  for (size_t row = 0; row < blobs.size(); ++row) {
    const Bytes bytes = blobs[row].bytes;
    require(bytes.size() <= room.size(), "blobs do not fit their buffer");
    std::ranges::copy(bytes, room.begin());
    room = room.subspan(bytes.size());
  }
}

}  // namespace

void bind_blobs(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Blobs>(module, "Blobs")
      .def(nb::init<engine::Threads&, size_t>(), "threads"_a, "count"_a)
      .def("__len__", &Blobs::size)
      .def("__getitem__",
           [](const Blobs& blobs, size_t row) {
             return nb::bytes(blobs[row].bytes.data(), blobs[row].bytes.size());
           })
      .def("__setitem__", &copy_in)
      .def("read", &read, "threads"_a, "prefix"_a, "names"_a, "name_starts"_a, "offsets"_a,
           "lengths"_a, "stamps"_a, "limit"_a)
      .def(
          "is_baseline_jpeg", [](const Blobs& blobs, size_t row) { return blobs[row].baseline(); },
          "row"_a)
      .def("describe", &describe, "table"_a.noconvert())
      .def("concatenate", &concatenate, "out"_a.noconvert());
  module.attr("MOST_JPEG_SCANS") = jpeg::kMostScans;
  module.def(
      "count_jpeg_scans", [](const nb::bytes& file) { return jpeg::count_scans(span_of(file)); },
      "file"_a);
}

}  // namespace feedline::bindings
