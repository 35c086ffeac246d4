#include "bindings/bindings.h"

namespace feedline::bindings {

void bind_writer(nb::module_&) {}

}  // namespace feedline::bindings
