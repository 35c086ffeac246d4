#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <set>

#include "bindings/bindings.h"
#include "engine/blobs.h"
#include "runtime/require.h"
#include "text/csv.h"
#include "text/libsvm.h"

namespace feedline::bindings {
namespace {

using engine::Threads;
using Table = nb::ndarray<nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// Enough that handing a task out costs little beside it, and little enough to share a batch.
constexpr size_t kBytesPerTask = 32 << 10;

// Views of text that the Python object keeps alive.
struct Rows {
  text::Syntax syntax;
  std::vector<std::string_view> rows;
  const char* origin = nullptr;
  size_t used = 0;

  size_t rows_per_task() const {
    size_t bytes = 1;
    for (const std::string_view row : rows) bytes += row.size();
    return rows.size() * kBytesPerTask / bytes + 1;
  }

  // Calls `work(task, row)` for each row. The rows of one task are neighbours, and come in order.
  template <class Work>
  void run(Threads& threads, size_t per_task, const Work& work) const {
    nb::gil_scoped_release released;
    threads.pool().run(divide_up(rows.size(), per_task), ThreadPool::Priority::kNormal,
                       [&](size_t task) {
                         const size_t stop = std::min(rows.size(), (task + 1) * per_task);
                         for (size_t row = task * per_task; row < stop; ++row) work(task, row);
                       });
  }
};

nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

template <class Texts>
nb::list to_list(const Texts& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_bytes(text));
  return list;
}

Rows split_text(const nb::bytes& bytes, const text::Syntax& syntax, bool complete) {
  const std::string_view text = text_of(bytes);
  nb::gil_scoped_release released;
  Rows rows{syntax, {}, text.data()};
  rows.used = text::split_rows(text, syntax, complete, rows.rows);
  return rows;
}

Rows pick_rows(const engine::Blobs& blobs, const text::Syntax& syntax, Array<const int64_t> counts,
               Array<const int64_t> picks, Array<bool> intact) {
  require(counts.size() == blobs.size() && intact.size() == blobs.size(),
          "counts do not match their blobs");
  nb::gil_scoped_release released;
  std::vector<std::string_view> all;
  for (size_t blob = 0; blob < blobs.size(); ++blob) {
    const Bytes bytes = blobs[blob].bytes;
    const size_t expected = all.size() + counts(blob);
    text::split_rows({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, syntax, true,
                     all);
    intact(blob) = all.size() == expected;
    all.resize(expected);
  }
  Rows rows{syntax, {}};
  rows.rows.reserve(picks.size());
  for (const int64_t pick : span_of(picks)) rows.rows.push_back(all.at(pick));
  return rows;
}

void find_starts(const Rows& rows, Array<int64_t> starts) {
  require(rows.origin && starts.size() == rows.rows.size(), "starts do not match their rows");
  std::ranges::transform(rows.rows, starts.data(),
                         [&](std::string_view row) { return row.data() - rows.origin; });
}

nb::list distinct_cells(const Rows& rows, Threads& threads, size_t column, size_t width) {
  const size_t per_task = rows.rows_per_task();
  std::vector<std::set<std::string>> found(rows.rows.size() / per_task + 1);
  rows.run(threads, per_task, [&](size_t task, size_t row) {
    std::string scratch, wanted;
    size_t count = 0;
    for (text::CellCursor cursor(rows.rows[row], rows.syntax); !cursor.done(); ++count) {
      const std::string_view cell = cursor.take();
      if (count == column) wanted = text::cell_text(cell, rows.syntax, scratch);
      if (count >= width && !text::cell_text(cell, rows.syntax, scratch).empty()) return;
    }
    if (count >= width) found[task].insert(wanted);
  });
  for (size_t task = 1; task < found.size(); ++task) found[0].merge(found[task]);
  return to_list(found[0]);
}

text::Numbers numbers_of(const Table& table, size_t rows, size_t width) {
  require(table.shape(0) == rows && table.shape(1) == width, "a table does not match its rows");
  if (table.dtype() == nb::dtype<float>()) return static_cast<float*>(table.data());
  if (table.dtype() == nb::dtype<double>()) return static_cast<double*>(table.data());
  if (table.dtype() == nb::dtype<uint8_t>()) return static_cast<uint8_t*>(table.data());
  if (table.dtype() == nb::dtype<int32_t>()) return static_cast<int32_t*>(table.data());
  require(table.dtype() == nb::dtype<int64_t>(), "a table has an unknown type");
  return static_cast<int64_t*>(table.data());
}

text::Numbers advanced(text::Numbers numbers, size_t count) {
  return std::visit([&](auto* first) { return text::Numbers(first + count); }, numbers);
}

void require_verdicts(const Array<int32_t, 2>& verdicts, const Rows& rows) {
  require(verdicts.shape(0) == 2 && verdicts.shape(1) == rows.rows.size(),
          "verdicts do not match their rows");
}

void record(const Array<int32_t, 2>& verdicts, size_t row, text::Verdict verdict) {
  verdicts(0, row) = static_cast<int32_t>(verdict.fault);
  verdicts(1, row) = verdict.column;
}

void parse_csv(const text::CsvParser& parser, Threads& threads, const Rows& rows, Table data,
               Table labels, Array<int32_t, 2> verdicts) {
  require_verdicts(verdicts, rows);
  const size_t data_width = parser.data_width(), label_width = parser.label_width();
  const text::Numbers first_data = numbers_of(data, rows.rows.size(), data_width);
  const text::Numbers first_label = numbers_of(labels, rows.rows.size(), label_width);
  rows.run(threads, rows.rows_per_task(), [&](size_t, size_t row) {
    record(verdicts, row,
           parser.parse(rows.rows[row], advanced(first_data, row * data_width),
                        advanced(first_label, row * label_width)));
  });
}

template <class Piece, class T>
auto joined(const std::vector<Piece>& pieces, std::vector<T> Piece::* member) {
  size_t size = 0;
  for (const Piece& piece : pieces) size += (piece.*member).size();
  T* const values = new T[size];
  const nb::capsule owner(values, [](void* memory) noexcept { delete[] static_cast<T*>(memory); });
  T* next = values;
  for (const Piece& piece : pieces) next = std::ranges::copy(piece.*member, next).out;
  return nb::ndarray<nb::numpy, T>(values, {size}, owner);
}

template <class T>
nb::tuple parse_sparse(Threads& threads, const Rows& rows, const text::SparseRules& rules,
                       const Array<int32_t, 2>& verdicts) {
  // Aligned, so that two threads never write the ends of their vectors to one cache line.
  struct alignas(64) Piece : text::SparseRows<T> {};
  const size_t per_task = rows.rows_per_task();
  std::vector<Piece> pieces(divide_up(rows.rows.size(), per_task));
  rows.run(threads, per_task, [&](size_t task, size_t row) {
    record(verdicts, row, pieces[task].append(rows.rows[row], rules));
  });
  const auto join = [&]<class Value>(std::vector<Value> text::SparseRows<T>::* member) {
    return joined<Piece, Value>(pieces, member);
  };
  return nb::make_tuple(join(&Piece::entry_counts), join(&Piece::indices), join(&Piece::values),
                        join(&Piece::label_counts), join(&Piece::labels), join(&Piece::weights),
                        join(&Piece::qids));
}

nb::tuple parse_libsvm(Threads& threads, const Rows& rows, int64_t base, int64_t width,
                       bool sum_repeats, bool weights, bool doubles, Array<int32_t, 2> verdicts) {
  require_verdicts(verdicts, rows);
  const auto parse = doubles ? parse_sparse<double> : parse_sparse<float>;
  return parse(threads, rows, {base, width, sum_repeats, weights}, verdicts);
}

}  // namespace

void bind_text(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<text::Syntax>(module, "TextSyntax")
      .def(nb::init<char, char, bool>(), "delimiter"_a, "comment"_a, "spreadsheet"_a);
  nb::class_<Rows>(module, "TextRows")
      .def_ro("used", &Rows::used)
      .def("__len__", [](const Rows& rows) { return rows.rows.size(); })
      .def("__getitem__", [](const Rows& rows, size_t row) { return to_bytes(rows.rows.at(row)); })
      .def(
          "cells",
          [](const Rows& rows, size_t row) {
            return to_list(text::split_cells(rows.rows.at(row), rows.syntax));
          },
          "row"_a)
      .def("find_starts", &find_starts, "starts"_a.noconvert())
      .def("distinct_cells", &distinct_cells, "threads"_a, "column"_a, "width"_a);
  module.def("split_text", &split_text, "text"_a, "syntax"_a, "complete"_a, nb::keep_alive<0, 1>());
  module.def("pick_rows", &pick_rows, "blobs"_a, "syntax"_a, "counts"_a, "picks"_a,
             "intact"_a.noconvert(), nb::keep_alive<0, 1>());
  module.def(
      "count_line_ends",
      [](const nb::bytes& bytes, size_t size) {
        return text::count_line_ends(text_of(bytes).substr(0, size));
      },
      "text"_a, "size"_a);
  nb::class_<text::CsvParser>(module, "CsvParser")
      .def(
          "__init__",
          [](text::CsvParser* self, const text::Syntax& syntax, char decimal,
             const std::string& thousands, const std::vector<std::string>& missing,
             std::vector<int32_t> slots, int32_t data_width, text::Classes classes) {
            new (self) text::CsvParser(syntax, {decimal, thousands, missing}, std::move(slots),
                                       data_width, std::move(classes));
          },
          "syntax"_a, "decimal"_a, "thousands"_a, "missing"_a, "slots"_a, "data_width"_a,
          "classes"_a)
      .def("parse", &parse_csv, "threads"_a, "rows"_a, "data"_a.noconvert(), "labels"_a.noconvert(),
           "verdicts"_a.noconvert());
  module.def("parse_libsvm", &parse_libsvm, "threads"_a, "rows"_a, "base"_a, "width"_a,
             "sum_repeats"_a, "weights"_a, "doubles"_a, "verdicts"_a.noconvert());
}

}  // namespace feedline::bindings
