// Gathers all that a GPU needs of some samples, for one copy across the bus.
#pragma once

#include <vector>

#include "engine/blobs.h"
#include "pixels/image.h"

namespace feedline::engine {

// These structs are rows of NumPy tables, and are shared with feedline/_backends/gpu. A name that
// ends in `_at` is an offset into the staged bytes.

struct StagedRect {
  int64_t top, left, height, width;
};

// Pixels in device memory. The strides are signed.
struct StagedView {
  int64_t offset, channels, height, width, plane, row, column;
};

// 1 + `width` rows of int32, with a column for each output: the first source pixel that it reads,
// and then its weights. No tap lies outside the footprint.
struct StagedTaps {
  int64_t at, width;
};

struct StagedFilter {
  int64_t top, left;  // of the footprint
  int64_t down_first;
  StagedTaps down, across;
};

// The job of the decoding kernels. All zero for an image that the CPU must decode.
struct StagedScan {
  StagedView decoded;  // the window as it is stored, 4 bytes to a pixel
  StagedView picture;  // the same memory as a part of the whole, upright picture
  int64_t window_top, window_left;
  StagedRect mcus;  // those that the window depends on
  int64_t height, width, mcus_across;
  int64_t luma_down, luma_across, blocks_per_mcu;
  int64_t block_count;
  int64_t coefficients, samples;  // offsets in device memory
  int64_t words_at, word_count;   // the coded bits, 32 to a word and the first at the top
  int64_t quantization_at;        // 64 int16 for each component, row by row
  int64_t books_at[2 * jpeg::kMaxComponents];  // DC, then AC, for each component
  int64_t unused[2];
};

// A run of MCUs that one lane decodes. It never crosses a restart marker.
struct StagedSegment {
  int32_t scan;
  uint32_t bit;  // in the scan's words
  int32_t mcu, count;
  int32_t dc[jpeg::kMaxComponents];
};

// Notes parts and gives each its offset. They are copied once their total size is known.
class Staging {
 public:
  static constexpr size_t kAlignment = 16;

  explicit Staging(Threads& threads) : threads_(threads), arena_(threads.slabs()) {}

  size_t size() const { return round_up(size_, kAlignment); }
  // Leaves room for bytes that the caller writes.
  size_t reserve(size_t bytes);

  // `steps` holds one resample step for each filter.
  void add_filters(std::span<const double> steps, std::span<StagedFilter> filters);

  struct Decoding {
    int channels;
    bool upright;
    int64_t memory;  // where free device memory begins
  };
  // The scans claim device memory for their coefficients, and after it for the rest.
  struct Claims {
    size_t segments_at, segment_count, coefficient_bytes, other_bytes;
  };
  // Scan i is the part of row `first_row + i` under windows[i]. A JPEG without marks is walked.
  Claims add_scans(const Blobs& blobs, size_t first_row, std::span<const StagedRect> windows,
                   Decoding decoding, std::span<StagedScan> scans);

  void write(std::span<uint8_t> out) const;

 private:
  struct Part {
    size_t at;
    Bytes bytes;
  };

  // `bytes` lie in the arena.
  size_t add(Bytes bytes, size_t alignment = kAlignment);

  Threads& threads_;
  Arena arena_;
  std::vector<Part> parts_;
  size_t size_ = 0;
};

}  // namespace feedline::engine
