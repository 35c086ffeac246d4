#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/bindings.h"
#include "engine/threads.h"
#include "runtime/cpu.h"
#include "runtime/limits.h"
#include "runtime/per_thread.h"
#include "runtime/require.h"

namespace feedline::bindings {

void bind_runtime(nb::module_& module) {
  using namespace nb::literals;
  nb::exception<Cancelled>(module, "Cancelled", PyExc_RuntimeError);
  nb::class_<marks::Table>(module, "MarkTable")
      .def(nb::init<int, int, int64_t>(), "index"_a, "data"_a, "limit"_a)
      .def_prop_ro("state",
                   [](const marks::Table& table) { return static_cast<int>(table.state()); });
  nb::class_<engine::Shared>(module, "Shared")
      .def(nb::init<>())
      .def_rw("tables", &engine::Shared::tables)
      .def("counts", [](const engine::Shared& shared) {
        const engine::Counters& all = shared.counters;
        return nb::make_tuple(all.reading.load(), all.decoding.load(), all.transforming.load(),
                              all.marks_hits.load(), all.marks_misses.load());
      });
  nb::class_<engine::Threads>(module, "Threads")
      .def(nb::init<int, engine::Shared&>(), "count"_a, "shared"_a, nb::keep_alive<1, 3>())
      .def("cancel", &engine::Threads::cancel);
  module.def("prepare_thread", &prepare_thread);
  module.def("require_room_for_thread", &require_room_for_thread);
  module.def("memory_limit", &memory_limit);
  module.def("no_thread_message", [] { return std::string(NoThread().what()); });
  module.def("paths", [] {
    return std::vector<std::string>(kPathNames, kPathNames + static_cast<int>(fastest_path()) + 1);
  });
  module.def("path", [] { return kPathNames[static_cast<int>(path())]; });
  module.def(
      "set_path",
      [](const std::string& name) {
        const auto found = static_cast<Path>(std::ranges::find(kPathNames, name) - kPathNames);
        require(found <= fastest_path(), "this processor has no such path");
        set_path(found);
      },
      "name"_a);
  module.def("vector_path", &vector_path);
  module.def("set_vector_path", &set_vector_path, "enabled"_a);
}

}  // namespace feedline::bindings
