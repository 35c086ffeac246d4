// Runs a batch's programs on its images, one sample to a task.
#pragma once

#include <vector>

#include "engine/blobs.h"
#include "engine/program.h"
#include "jpeg/verdict.h"

namespace feedline::engine {

// One program for each row, and where its result goes: memory[offsets[row]..offsets[row + 1]).
// Several targets share one decode.
struct Target {
  std::span<const double> programs;
  Bytes constants;
  std::span<uint8_t> memory;
  std::span<const int64_t> offsets;
  pixels::Format format;

  Program program(size_t row) const {
    const size_t length = programs.size() / (offsets.size() - 1);
    return programs.subspan(row * length, length);
  }
  std::span<uint8_t> result(size_t row) const {
    return memory.subspan(offsets[row], offsets[row + 1] - offsets[row]);
  }
  // Throws unless it has room for `rows` results.
  void check(size_t rows) const;
};

struct DecodeOptions {
  int channels;
  bool upright;  // applies the EXIF orientation
  bool fast;     // allows decoding a baseline file at a reduced size
  bool luma;     // one channel is the stored Y plane
};

// Rows that are not JPEGs with regular scans are left unwritten, with their verdict.
void render_jpegs(Threads& threads, const Blobs& blobs, DecodeOptions options,
                  const std::vector<Target>& targets, std::span<jpeg::Verdict> verdicts);

// Interleaved 8-bit images, each without gaps, at offsets[row] of `memory`.
struct Pixels {
  Bytes memory;
  std::span<const int64_t> offsets, heights, widths;
  int channels;
  int pixel_bytes;  // of which the channels are the first
};

void render_pixels(Threads& threads, const Pixels& images, const std::vector<Target>& targets);

// The store step alone, for images so small that a program for each would cost more than it does.
void store_rows(Bytes table, size_t width, std::span<const int64_t> rows, float scale,
                std::span<float> out);

}  // namespace feedline::engine
