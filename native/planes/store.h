// The store op, for planes.
#pragma once

#include <span>

#include "pixels/store.h"
#include "planes/planes.h"

namespace feedline::planes {

// Writes value * scale + bias, with a scale and a bias for each band, as a type of floats.
void store(const Planes<float>& in, std::span<const float> scale, std::span<const float> bias,
           pixels::Format format, void* out);

// Writes classes as they are, plane by plane.
template <class T, class Out>
void store_classes(const Planes<T>& in, Out* out);

}  // namespace feedline::planes
