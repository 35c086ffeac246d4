#include "bindings/bindings.h"

namespace feedline::bindings {

void bind_records(nb::module_&) {}

}  // namespace feedline::bindings
