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

}  // namespace feedline::engine
