// Inverse DCTs that give fewer than 8 x 8 samples, from the lowest frequencies alone.
#pragma once

#include "jpeg/idct.h"

namespace feedline::jpeg {

// Each side is 1, 2, 4 or 8 samples, and at most twice the other.
InverseDct inverse_dct_of_size(int width, int height);

}  // namespace feedline::jpeg
