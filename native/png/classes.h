// Reads the classes of a mask that is painted in colours, or has its grey in several channels.
#pragma once

#include "png/header.h"

namespace feedline::png {

// Each entry is red, green, blue and their class, a byte each from the highest. They are sorted.
using ColorClasses = std::span<const uint32_t>;

// Turns what Decoder wrote for a whole picture of at most 8 bits into a byte for each pixel.
// Without `colors` that is its grey level. False, for feedline/_fields/mask.py to explain, if a
// pixel has no class or the classes may be only in the alpha.
bool to_classes(const Header& header, ColorClasses colors, uint8_t* samples);

}  // namespace feedline::png
