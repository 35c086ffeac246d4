// The files that this process has inflated to their end without finding damage. Only of these may a
// decoder leave out the rows below a window, or else a fault would show for some crops and not
// others.
#pragma once

#include "marks/digest.h"

namespace feedline::png {

bool is_known_sound(marks::Digest file);

// It has room for two million, in 16 MiB, and then keeps those that it has.
void note_sound(marks::Digest file);

}  // namespace feedline::png
