#include "pixels/convolve.h"

namespace feedline::pixels {

void portable::convolve_both(const Image& in, const Taps& across, const Taps& down,
                             const Image& out, Scratch& memory) {
  auto* between = reinterpret_cast<int32_t*>(memory.reserve(in.width * sizeof(int32_t)));
  const int width = in.width;
  for (int channel = 0; channel < out.channels; ++channel) {
    for (int y = 0; y < out.height; ++y) {
      std::fill_n(between, width, 1 << (kFirstShift - 1));
      for (int k = 0; k < down.used[y]; ++k) {
        const uint8_t* from = in.row(channel, down.first[y] + k);
        const int32_t weight = down.high[static_cast<size_t>(y) * down.width + k];
        for (int x = 0; x < width; ++x) between[x] += weight * from[x];
      }
      uint8_t* to = out.row(channel, y);
      for (int x = 0; x < out.width; ++x) {
        const int16_t* weights = &across.high[static_cast<size_t>(x) * across.width];
        int32_t sum = 1 << (kSecondShift - 1);
        for (int k = 0; k < across.used[x]; ++k)
          sum += weights[k] * (between[across.first[x] + k] >> kFirstShift);
        to[x] = static_cast<uint8_t>(std::clamp(sum >> kSecondShift, 0, 255));
      }
    }
  }
}

#if FEEDLINE_X86
// Works on bands of eight output rows. The first pass leaves a band transposed, one vector for each
// pair of columns, so that the second needs no shuffles however far apart its outputs lie.
namespace avx2 {
namespace {

constexpr int kBand = 8;

// The taps across, moved to start on even columns, for a whole number of groups of eight outputs.
struct PairedTaps {
  int pairs;
  const int32_t* first;  // counts pairs of columns
  const int16_t* weights;
};

PairedTaps pair_up(const Taps& taps, int pairs, int count, int32_t* first) {
  auto* weights = reinterpret_cast<int16_t*>(first + count);
  std::fill_n(first, count, 0);
  std::fill_n(weights, size_t{2} * pairs * count, 0);
  for (size_t x = 0; x < static_cast<size_t>(taps.count); ++x) {
    first[x] = taps.first[x] / 2;
    std::copy_n(&taps.high[x * taps.width], taps.width,
                weights + x * pairs * 2 + taps.first[x] % 2);
  }
  return {pairs, first, weights};
}

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i load_words(const uint8_t* from) {
  return _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i weigh(__m256i sum, __m256i pairs, const int16_t* weights) {
  return _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi32(load<int32_t>(weights))));
}

FEEDLINE_AVX2 FEEDLINE_INLINE void transpose(__m256i* v) {
  __m256i twos[8], fours[8];
  for (int i = 0; i < 8; i += 2) {
    twos[i] = _mm256_unpacklo_epi32(v[i], v[i + 1]);
    twos[i + 1] = _mm256_unpackhi_epi32(v[i], v[i + 1]);
  }
  for (int i = 0; i < 8; i += 4) {
    for (int j = 0; j < 2; ++j) {
      fours[i + 2 * j] = _mm256_unpacklo_epi64(twos[i + j], twos[i + j + 2]);
      fours[i + 2 * j + 1] = _mm256_unpackhi_epi64(twos[i + j], twos[i + j + 2]);
    }
  }
  for (int i = 0; i < 4; ++i) {
    v[i] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x20);
    v[i + 4] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x31);
  }
}

// kPairs is the number of tap pairs where it is small enough to be worth unrolling, else 0.
template <int kPairs>
FEEDLINE_AVX2 void band_down(const Image in, int channel, const Taps& taps, int top,
                             __m256i* band) {
  const int blocks = divide_up(in.width, 16), pairs = kPairs ? kPairs : taps.width / 2;
  for (int r = 0; r < kBand; ++r) {
    const int y = std::min(top + r, taps.count - 1), last = taps.used[y] - 1;
    const uint8_t* from = in.row(channel, taps.first[y]);
    const int16_t* weights = &taps.high[static_cast<size_t>(y) * taps.width];
    for (int block = 0; block < blocks; ++block, from += 16) {
      __m256i low = _mm256_set1_epi32(1 << (kFirstShift - 1)), high = low;
      for (int k = 0; k < 2 * pairs; k += 2) {
        // Unused taps read the last row again, under a weight of zero.
        const __m256i upper = load_words(from + std::min(k, last) * in.row_stride),
                      lower = load_words(from + std::min(k + 1, last) * in.row_stride);
        low = weigh(low, _mm256_unpacklo_epi16(upper, lower), weights + k);
        high = weigh(high, _mm256_unpackhi_epi16(upper, lower), weights + k);
      }
      band[block * kBand + r] = _mm256_packs_epi32(_mm256_srai_epi32(low, kFirstShift),
                                                   _mm256_srai_epi32(high, kFirstShift));
    }
  }
  for (int block = 0; block < blocks; ++block) transpose(band + block * kBand);
}

FEEDLINE_AVX2 FEEDLINE_INLINE void store_two(__m128i rows, uint8_t* first, uint8_t* second) {
  _mm_storel_epi64(reinterpret_cast<__m128i*>(first), rows);
  _mm_storeh_pi(reinterpret_cast<__m64*>(second), _mm_castsi128_ps(rows));
}

template <int kPairs>
FEEDLINE_AVX2 void band_across(const __m256i* band, PairedTaps taps, const Image out, int channel,
                               int top) {
  const int pairs = kPairs ? kPairs : taps.pairs;
  const __m256i by_row = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  uint8_t* rows[kBand];
  for (int r = 0; r < kBand; ++r) rows[r] = out.row(channel, std::min(top + r, out.height - 1));
  for (int x = 0; x < out.width; x += 8) {
    __m256i halves[2];
    for (__m256i& half : halves) {
      __m256i columns[4];
      for (__m256i& column : columns) {
        const __m256i* from = band + *taps.first++;
        __m256i sum = _mm256_set1_epi32(1 << (kSecondShift - 1));
        for (int k = 0; k < pairs; ++k, taps.weights += 2) sum = weigh(sum, from[k], taps.weights);
        column = _mm256_srai_epi32(sum, kSecondShift);
      }
      half = _mm256_shuffle_epi8(_mm256_packus_epi16(_mm256_packs_epi32(columns[0], columns[1]),
                                                     _mm256_packs_epi32(columns[2], columns[3])),
                                 by_row);
    }
    const __m256i early = _mm256_unpacklo_epi32(halves[0], halves[1]),
                  late = _mm256_unpackhi_epi32(halves[0], halves[1]);
    store_two(_mm256_castsi256_si128(early), rows[0] + x, rows[1] + x);
    store_two(_mm256_castsi256_si128(late), rows[2] + x, rows[3] + x);
    store_two(_mm256_extracti128_si256(early, 1), rows[4] + x, rows[5] + x);
    store_two(_mm256_extracti128_si256(late, 1), rows[6] + x, rows[7] + x);
  }
}

}  // namespace

void convolve_both(const Image& in, const Taps& across, const Taps& down, const Image& out,
                   Scratch& memory) {
  const int pairs = across.width / 2 + 1, count = round_up(across.count, 8);
  const size_t vectors = round_up(in.width, 16) / 2 + pairs;
  auto* band = reinterpret_cast<__m256i*>(
      memory.reserve(vectors * sizeof(__m256i) + sizeof(int32_t) * count * (pairs + 1)));
  const PairedTaps paired =
      pair_up(across, pairs, count, reinterpret_cast<int32_t*>(band + vectors));
  const auto run_down = down.width == 2   ? band_down<1>
                        : down.width == 4 ? band_down<2>
                                          : band_down<0>;
  const auto run_across = pairs == 2   ? band_across<2>
                          : pairs == 3 ? band_across<3>
                                       : band_across<0>;
  for (int channel = 0; channel < out.channels; ++channel) {
    for (int top = 0; top < out.height; top += kBand) {
      run_down(in, channel, down, top, band);
      run_across(band, paired, out, channel, top);
    }
  }
}

}  // namespace avx2
#endif

}  // namespace feedline::pixels
