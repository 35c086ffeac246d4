#include "bindings/bindings.h"

namespace feedline::bindings {

void bind_text(nb::module_&) {}

}  // namespace feedline::bindings
