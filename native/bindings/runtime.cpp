#include "bindings/bindings.h"
#include "engine/threads.h"
#include "runtime/cpu.h"

namespace feedline::bindings {

void bind_runtime(nb::module_& module) {
  using namespace nb::literals;
  nb::exception<Cancelled>(module, "Cancelled", PyExc_RuntimeError);
  nb::class_<engine::Threads>(module, "Threads")
      .def(nb::init<int>(), "count"_a)
      .def("cancel", &engine::Threads::cancel);
  module.def("vector_path", &vector_path);
  module.def("set_vector_path", &set_vector_path, "enabled"_a);
}

}  // namespace feedline::bindings
