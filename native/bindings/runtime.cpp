#include "bindings/bindings.h"
#include "engine/threads.h"
#include "runtime/cpu.h"

namespace feedline::bindings {

void bind_runtime(nb::module_& module) {
  using namespace nb::literals;
  nb::exception<Cancelled>(module, "Cancelled", PyExc_RuntimeError);
  nb::class_<engine::Counters>(module, "Counters")
      .def(nb::init<>())
      .def("read", [](const engine::Counters& all) {
        return nb::make_tuple(all.reading.load(), all.decoding.load(), all.transforming.load(),
                              all.marks_hits.load(), all.marks_misses.load());
      });
  nb::class_<engine::Threads>(module, "Threads")
      .def(nb::init<int, engine::Counters&>(), "count"_a, "counters"_a, nb::keep_alive<1, 3>())
      .def("cancel", &engine::Threads::cancel);
  module.def("vector_path", &vector_path);
  module.def("set_vector_path", &set_vector_path, "enabled"_a);
}

}  // namespace feedline::bindings
