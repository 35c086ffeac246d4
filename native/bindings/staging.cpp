#include "bindings/bindings.h"

namespace feedline::bindings {

void bind_staging(nb::module_&) {}

}  // namespace feedline::bindings
