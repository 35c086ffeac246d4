#include "audio/log_mel.h"

#include <algorithm>
#include <memory>
#include <numbers>

#include "runtime/require.h"
#include "simd/simd.h"

namespace feedline::audio {
namespace {

namespace portable {
using F32 = float __attribute__((vector_size(16)));
using I32 = int32_t __attribute__((vector_size(16)));
#include "audio/log_mel_simd.h"
}  // namespace portable

#define FEEDLINE_KERNELS "audio/log_mel_simd.h"
#include "simd/each_path.h"

std::vector<int> radices_of(int size) {
  std::vector<int> radices;
  for (; size % 4 == 0; size /= 4) radices.push_back(4);
  for (int prime = 2; size > 1; ++prime) {
    for (; size % prime == 0; size /= prime) radices.push_back(prime);
  }
  return radices;
}

// The frequency with its digits reversed.
int place_of(int frequency, int size, const std::vector<int>& radices) {
  int place = 0;
  for (const int radix : radices) {
    size /= radix;
    place += frequency % radix * size;
    frequency /= radix;
  }
  return place;
}

}  // namespace

LogMel::LogMel(std::span<const float> window, int size, int hop, std::span<const float> bank,
               float floor, float preemphasis, bool removes_mean)
    : window(window.begin(), window.end()),
      hop(hop),
      floor(floor),
      preemphasis(preemphasis),
      removes_mean(removes_mean),
      half(size / 2) {
  require(size > 0 && size % 2 == 0 && hop > 0 && !window.empty() && std::ssize(window) <= size &&
              bank.size() % (half + 1) == 0,
          "the sizes of a spectrogram do not fit");
  radices = radices_of(half);
  for (int k = 0; k < half; ++k) places.push_back(place_of(k, half, radices));
  for (int k = 0; k < size; ++k) {
    turns.emplace_back(std::polar(1.0, -2 * std::numbers::pi * k / size));
  }
  for (; !bank.empty(); bank = bank.subspan(half + 1)) {
    int first = 0, end = half + 1;
    while (first < end && bank[first] == 0) ++first;
    while (first < end && bank[end - 1] == 0) --end;
    bands.push_back({first, {bank.begin() + first, bank.begin() + end}});
  }
}

void LogMel::run(const float* wave, size_t frames, float* out) const {
  FEEDLINE_SIMD(log_mel)(*this, wave, frames, out);
}

}  // namespace feedline::audio
