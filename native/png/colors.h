// Turns a PNG file's samples into an 8-bit image, with the numbers that Pillow gives.
#pragma once

#include <array>

#include "pixels/image.h"
#include "png/header.h"

namespace feedline::png {

// True only if some colour of these pixels lies more than 4 of 255 levels from the first one's.
bool colors_vary(const Header& header, const uint8_t* samples, size_t pixels);

// Grey or red, green and blue; and then alpha, if the file has a channel or a palette with that.
// `samples` is what Decoder wrote for a window of this size, and is used up.
pixels::Image to_planes(const Header& header, uint8_t* samples, int width, int height,
                        Scratch& memory);

using Background = std::array<uint8_t, 3>;

// From the planes above to 1, 3 or 4 channels. Alpha is dropped, or blended onto a background.
// The result is a view of `planes`, or lies in `memory`.
pixels::Image to_mode(pixels::Image planes, int channels, std::optional<Background> background,
                      Scratch& memory);

}  // namespace feedline::png
