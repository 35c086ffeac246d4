// Runs a batch's programs on its PNG files, one sample to a task.
#pragma once

#include "engine/render.h"
#include "png/classes.h"
#include "png/colors.h"

namespace feedline::engine {

struct PngOptions {
  int channels;
  bool upright;  // applies the EXIF orientation
  std::optional<png::Background> background;
  bool guards_alpha;  // leaves a row whose picture may be only in the alpha that is dropped
};

// As images. A row's depth is 8 for pixels, 16 for floats with all the bits of its file, or 0 to
// pass it over. It becomes 0 once the row is written; the others are left to Pillow.
void render_pngs(Threads& threads, const Blobs& blobs, const PngOptions& options,
                 const std::vector<Target>& targets, std::span<uint8_t> depths);

// As rasters, with the numbers that `blobs[rows[i]]` stores; or, given `colors`, which may be
// empty, as masks. See render_planes.h.
void render_png_planes(Threads& threads, const Blobs& blobs, std::span<const int64_t> rows,
                       std::optional<png::ColorClasses> colors, bool widens,
                       const std::vector<Target>& targets, std::span<bool> left);

}  // namespace feedline::engine
