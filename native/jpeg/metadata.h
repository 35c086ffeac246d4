// Finds the orientation in a JPEG file's EXIF or, failing that, its XMP, as Pillow does.
#pragma once

#include <optional>

#include "runtime/bytes.h"

namespace feedline::jpeg {

// 1 if neither has the tag. Nothing if it is written in an unusual way, which Pillow must judge.
std::optional<int> orientation_tag(Bytes exif, Bytes xmp);

}  // namespace feedline::jpeg
