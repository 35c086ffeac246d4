// Runs programs on arrays that are not 8-bit images: rasters, deep images and masks.
#pragma once

#include "engine/render.h"
#include "planes/load.h"

namespace feedline::engine {

// The programs may resample, pad and warp. Erase ops are left to the caller.
//
// A target of floats gets `value * gain`, interpolated and scaled. `factors` is empty, or has each
// row's scales and biases for more bands than a store op has room for.
//
// A target of integers gets classes, which are only moved. The fills must fit an array of uint8.
void render_planes(Threads& threads, const std::vector<planes::Stored>& arrays, float gain,
                   const Target& target, std::span<const float> factors);

// A view of some of an array's pixels.
planes::Stored part_of(planes::Stored array, const pixels::Rect& part);

// One row of the above, on this thread. `footprint` is just the pixels that its program reads.
// With `widens`, the fills need not fit an array of uint8.
void render_footprint(const planes::Stored& footprint, float gain, const Target& target, size_t row,
                      std::span<const float> factors, bool widens);

}  // namespace feedline::engine
