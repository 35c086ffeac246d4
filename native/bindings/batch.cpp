#include "bindings/bindings.h"

namespace feedline::bindings {

void bind_batch(nb::module_&) {}

}  // namespace feedline::bindings
