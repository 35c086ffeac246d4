#include "engine/staging.h"

#include <nanobind/stl/tuple.h>

#include "bindings/bindings.h"
#include "engine/program.h"
#include "runtime/require.h"

namespace feedline::bindings {
namespace {

using engine::StagedRect;
using engine::Staging;

template <class Row, class Number>
std::span<Row> rows_of(const Array<Number, 2>& table) {
  require(table.shape(1) * sizeof(Number) == sizeof(Row), "a table has the wrong columns");
  return {reinterpret_cast<Row*>(table.data()), table.shape(0)};
}

void find_footprints(Array<const double, 3> programs, Array<const int64_t> heights,
                     Array<const int64_t> widths, Array<int64_t, 2> table) {
  const auto footprints = rows_of<StagedRect>(table);
  const size_t rows = footprints.size(), length = programs.shape(1) * programs.shape(2);
  require(programs.shape(0) == rows && heights.size() == rows && widths.size() == rows,
          "footprints do not match their batch");
  for (size_t row = 0; row < rows; ++row) {
    const pixels::Rect part =
        engine::footprint(span_of(programs).subspan(row * length, length),
                          static_cast<int>(widths(row)), static_cast<int>(heights(row)));
    footprints[row] = {part.y, part.x, part.height, part.width};
  }
}

void add_filters(Staging& staging, Array<const double, 2> steps, Array<int64_t, 2> table) {
  nb::gil_scoped_release released;
  staging.add_filters(span_of(steps), rows_of<engine::StagedFilter>(table));
}

std::tuple<size_t, size_t, size_t, size_t> add_scans(Staging& staging, const engine::Blobs& blobs,
                                                     size_t first_row,
                                                     Array<const int64_t, 2> windows, int channels,
                                                     bool upright, int64_t memory,
                                                     Array<int64_t, 2> table) {
  nb::gil_scoped_release released;
  const auto [at, count, coefficient_bytes, other_bytes] =
      staging.add_scans(blobs, first_row, rows_of<const StagedRect>(windows),
                        {channels, upright, memory}, rows_of<engine::StagedScan>(table));
  return {at, count, coefficient_bytes, other_bytes};
}

void write(const Staging& staging, Array<uint8_t> out) {
  nb::gil_scoped_release released;
  staging.write(span_of(out));
}

}  // namespace

void bind_staging(nb::module_& module) {
  using namespace nb::literals;
  module.def("find_footprints", &find_footprints, "programs"_a, "heights"_a, "widths"_a,
             "table"_a.noconvert());
  nb::class_<Staging>(module, "Staging")
      .def(nb::init<engine::Threads&>(), "threads"_a, nb::keep_alive<1, 2>())
      .def_prop_ro("size", &Staging::size)
      .def("reserve", &Staging::reserve, "size"_a)
      .def("add_filters", &add_filters, "steps"_a, "table"_a.noconvert())
      .def("add_scans", &add_scans, "blobs"_a, "first_row"_a, "windows"_a, "channels"_a,
           "upright"_a, "memory"_a, "table"_a.noconvert())
      .def("write", &write, "out"_a.noconvert());
}

}  // namespace feedline::bindings
