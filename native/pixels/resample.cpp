#include "pixels/resample.h"

#include "pixels/convolve.h"
#include "pixels/rearrange.h"

namespace feedline::pixels {

Rect Resample::footprint() const {
  const Span columns = pixels::footprint(x, filter), rows = pixels::footprint(y, filter);
  return {left + columns.begin, top + rows.begin, columns.size(), rows.size()};
}

Image Resampler::run(const Resample& step, const Window& in, Scratch& memory) {
  const Image image = in.cropped(step.footprint());
  if (!step.y.scaled()) {
    const Image out = across(step, image, memory);
    return step.y.reversed ? out.upside_down() : out;
  }
  if (step.x.scaled() && is_opencv(step.filter.kernel)) return both_ways(step, image, memory);
  if (step.x.scaled() && step.goes_down_first()) {
    return across(step, down(step, image, between_passes_), memory);
  }
  return down(step, across(step, image, between_passes_), memory);
}

Image Resampler::across(const Resample& step, const Image& in, Scratch& memory) {
  if (!step.x.scaled() && !step.x.reversed) return in;
  const Image out = Image::allocate(memory, step.x.count, in.height, in.channels);
  if (step.x.scaled()) {
    taps_.compute(step.x, step.filter);
    convolve_across(in, taps_, out, regrouped_taps_);
  } else {
    mirror(in, out);
  }
  return out;
}

Image Resampler::down(const Resample& step, const Image& in, Scratch& memory) {
  const Image out = Image::allocate(memory, in.width, step.y.count, in.channels);
  taps_.compute(step.y, step.filter);
  convolve_down(in, taps_, out);
  return out;
}

Image Resampler::both_ways(const Resample& step, const Image& in, Scratch& memory) {
  const Image out = Image::allocate(memory, step.x.count, step.y.count, in.channels);
  taps_.compute(step.x, step.filter);
  other_taps_.compute(step.y, step.filter);
  convolve_both(in, taps_, other_taps_, out, between_passes_);
  return out;
}

}  // namespace feedline::pixels
