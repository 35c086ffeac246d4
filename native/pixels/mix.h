// Blends each image of a batch with the one before it, in place.
#pragma once

#include "pixels/store.h"

namespace feedline::pixels {

// The same run of values in each image.
struct Strip {
  static constexpr size_t kLongest = 4096;

  void* first;
  size_t length, images, stride;  // in values
};

// own * weight + previous * (1 - weight) in float32. The first image's previous one is the last.
void mix(const Strip& strip, DataType type, float weight);

}  // namespace feedline::pixels
