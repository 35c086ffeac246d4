// Log-mel spectrograms. Each element of a vector works on a frame of its own, so every path does
// the same operations in the same order, and gives the same bytes.
#pragma once

#include <complex>
#include <span>
#include <vector>

namespace feedline::audio {

struct LogMel {
  using Turn = std::complex<float>;

  // A band's weights, for the bins from `first` on.
  struct Band {
    int first;
    std::vector<float> weights;
  };

  // `size` is the FFT's, and is even. `bank` has size / 2 + 1 weights for each band.
  LogMel(std::span<const float> window, int size, int hop, std::span<const float> bank, float floor,
         float preemphasis, bool removes_mean);

  // Frame i begins at wave[i * hop]. `out` gets a row of `frames` values for each band.
  void run(const float* wave, size_t frames, float* out) const;

  std::vector<float> window;
  std::vector<Band> bands;
  int hop;
  float floor, preemphasis;
  bool removes_mean;

  // The real FFT is a complex one of `half` points, done in place with these radices.
  int half;
  std::vector<int> radices;
  // Where that leaves each frequency.
  std::vector<int> places;
  // exp(-2 pi i k / size), for each k below size.
  std::vector<Turn> turns;
};

}  // namespace feedline::audio
