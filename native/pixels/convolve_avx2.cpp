#include "pixels/convolve.h"

#if FEEDLINE_X86
namespace feedline::pixels::avx2 {
namespace {

constexpr int kRows = 4;  // rows that share one load of the weights
using Rows = RowGroup<kRows>;

FEEDLINE_AVX2 FEEDLINE_INLINE __m128i load128(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i load256(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

struct Weights {
  __m256i high, low;
};

// Eight sums of products, each kept in two parts like the weights.
struct Sums {
  __m256i high, low;

  FEEDLINE_AVX2 FEEDLINE_INLINE void add(__m256i pairs, const Weights& weights) {
    high = _mm256_add_epi32(high, _mm256_madd_epi16(pairs, weights.high));
    low = _mm256_add_epi32(low, _mm256_madd_epi16(pairs, weights.low));
  }

  FEEDLINE_AVX2 FEEDLINE_INLINE __m256i total() const {
    return _mm256_add_epi32(_mm256_slli_epi32(high, Taps::kLowBits), low);
  }
};

// Shifts all but one fractional bit away, and rounds that one off at 16 bits, twice as many at
// once.
FEEDLINE_AVX2 FEEDLINE_INLINE __m256i to_words(__m256i first, __m256i second) {
  const __m256i doubled = _mm256_packs_epi32(_mm256_srai_epi32(first, Taps::kBits - 1),
                                             _mm256_srai_epi32(second, Taps::kBits - 1));
  return _mm256_mulhrs_epi16(doubled, _mm256_set1_epi16(1 << 14));
}

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i to_pixels(const Sums (&sums)[4]) {
  return _mm256_packus_epi16(to_words(sums[0].total(), sums[1].total()),
                             to_words(sums[2].total(), sums[3].total()));
}

// Eight outputs, four to each half of a vector. A half loads 16 source bytes from `base`, and
// `shuffle` picks each output's first two taps from them. The next two taps lie two bytes on.
struct alignas(32) Group {
  uint32_t shuffle[8];
  int base[2];
};

struct Grouped {
  const Group* groups;
  const int32_t* weights;  // for each group and pair of taps: eight high parts, eight low parts
};

// Fails if four neighbouring outputs lie too far apart, as they do when shrinking over 4.6 times.
bool regroup(const Taps& taps, Scratch& memory, Grouped& result) {
  if (taps.width + 16 > Image::kReadSlack) return false;
  const size_t count = divide_up(taps.count, 8), pairs = taps.width / 2;
  auto* groups = reinterpret_cast<Group*>(memory.reserve(count * (sizeof(Group) + pairs * 64)));
  auto* weights = reinterpret_cast<int32_t*>(groups + count);
  const auto output = [&](size_t i) { return std::min<size_t>(i, taps.count - 1); };
  for (size_t half = 0; half < count * 2; ++half) {
    Group& group = groups[half / 2];
    const int base = std::min(taps.first[output(half * 4)], taps.first[output(half * 4 + 3)]);
    group.base[half % 2] = base;
    for (size_t i = half * 4; i < half * 4 + 4; ++i) {
      const uint32_t offset = taps.first[output(i)] - base;
      if (offset > 14) return false;
      group.shuffle[i % 8] = 0x80018000 + offset * 0x00010001;  // two bytes, widened to 16 bits
      for (size_t pair = 0; pair < pairs; ++pair) {
        int32_t* to = weights + (i / 8 * pairs + pair) * 16 + i % 8;
        to[0] = load<int32_t>(&taps.high[output(i) * taps.width + pair * 2]);
        to[8] = load<int32_t>(&taps.low[output(i) * taps.width + pair * 2]);
      }
    }
  }
  result = {groups, weights};
  return true;
}

// kPairs is the number of tap pairs where it is small enough to be worth unrolling, else 0.
template <int kPairs>
FEEDLINE_AVX2 void across_grouped(const Rows rows, const Taps& taps, Grouped grouped) {
  const int pairs = kPairs ? kPairs : taps.width / 2, count = taps.count;
  const __m256i by_row = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  for (int x = 0; x < count; x += 8, ++grouped.groups) {
    const __m256i shuffle = load256(grouped.groups->shuffle);
    const size_t left = grouped.groups->base[0], right = grouped.groups->base[1];
    Sums sums[kRows] = {};
    for (int pair = 0; pair < pairs; ++pair, grouped.weights += 16) {
      const Weights weights{load256(grouped.weights), load256(grouped.weights + 8)};
      for (int r = 0; r < kRows; ++r) {
        const uint8_t* from = rows.in[r] + pair * 2;
        const __m256i bytes = _mm256_set_m128i(load128(from + right), load128(from + left));
        sums[r].add(_mm256_shuffle_epi8(bytes, shuffle), weights);
      }
    }
    const __m256i result = _mm256_permutevar8x32_epi32(to_pixels(sums), by_row);
    const __m128i halves[2] = {_mm256_castsi256_si128(result), _mm256_extracti128_si256(result, 1)};
    for (int r = 0; r < kRows; r += 2) {
      _mm_storel_epi64(reinterpret_cast<__m128i*>(rows.out[r] + x), halves[r / 2]);
      _mm_storeh_pi(reinterpret_cast<__m64*>(rows.out[r + 1] + x), _mm_castsi128_ps(halves[r / 2]));
    }
  }
}

// One dot product an output, for long filters.
FEEDLINE_AVX2 void across_singly(const Rows rows, const Taps& taps) {
  const __m256i lane = _mm256_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  for (int x = 0; x < taps.count; ++x) {
    const size_t start = static_cast<size_t>(x) * taps.width;
    const int first = taps.first[x], used = taps.used[x];
    Sums sums[kRows] = {};
    for (int k = 0; k < used; k += 16) {
      const __m256i wanted = _mm256_cmpgt_epi16(_mm256_set1_epi16(std::min(used - k, 16)), lane);
      const Weights weights{_mm256_and_si256(load256(&taps.high[start + k]), wanted),
                            _mm256_and_si256(load256(&taps.low[start + k]), wanted)};
      for (int r = 0; r < kRows; ++r)
        sums[r].add(_mm256_cvtepu8_epi16(load128(rows.in[r] + first + k)), weights);
    }
    const __m256i folded = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0].total(), sums[1].total()),
                                             _mm256_hadd_epi32(sums[2].total(), sums[3].total()));
    const __m256i totals = _mm256_add_epi32(folded, _mm256_permute2x128_si256(folded, folded, 1));
    const __m128i words = _mm256_castsi256_si128(to_words(totals, totals));
    const uint32_t pixels = _mm_cvtsi128_si32(_mm_packus_epi16(words, words));
    for (int r = 0; r < kRows; ++r) rows.out[r][x] = static_cast<uint8_t>(pixels >> (8 * r));
  }
}

template <int kPairs>
FEEDLINE_AVX2 void down_row(const uint8_t* top, ptrdiff_t stride, const Taps& taps, int y,
                            uint8_t* out, int width) {
  const int16_t *high = &taps.high[static_cast<size_t>(y) * taps.width],
                *low = &taps.low[static_cast<size_t>(y) * taps.width];
  const int used = taps.used[y], pairs = kPairs ? kPairs : divide_up(used, 2);
  const __m256i zero = _mm256_setzero_si256();
  for (int x = 0; x < width; x += 32) {
    Sums sums[4] = {};
    for (int k = 0; k < 2 * pairs; k += 2) {
      const uint8_t* from = top + k * stride + x;
      // An odd last tap is paired with its own row again, under a weight of zero.
      const __m256i upper = load256(from), lower = load256(k + 1 < used ? from + stride : from);
      const Weights weights{_mm256_set1_epi32(load<int32_t>(high + k)),
                            _mm256_set1_epi32(load<int32_t>(low + k))};
      const __m256i mixed[2] = {_mm256_unpacklo_epi8(upper, lower),
                                _mm256_unpackhi_epi8(upper, lower)};
      for (int i = 0; i < 2; ++i) {
        sums[2 * i].add(_mm256_unpacklo_epi8(mixed[i], zero), weights);
        sums[2 * i + 1].add(_mm256_unpackhi_epi8(mixed[i], zero), weights);
      }
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + x), to_pixels(sums));
  }
}

}  // namespace

void convolve_across(const Image& in, const Taps& taps, const Image& out, Scratch& memory) {
  Grouped grouped{};
  const bool close_together = regroup(taps, memory, grouped);
  const auto run_grouped = taps.width == 2   ? across_grouped<1>
                           : taps.width == 4 ? across_grouped<2>
                           : taps.width == 6 ? across_grouped<3>
                                             : across_grouped<0>;
  for (int channel = 0; channel < out.channels; ++channel) {
    for (int y = 0; y < out.height; y += kRows) {
      const Rows rows(in, out, channel, y);
      close_together ? run_grouped(rows, taps, grouped) : across_singly(rows, taps);
    }
  }
}

void convolve_down(const Image& in, const Taps& taps, const Image& out) {
  for (int y = 0; y < out.height; ++y) {
    const auto run = taps.used[y] <= 2   ? down_row<1>
                     : taps.used[y] <= 4 ? down_row<2>
                                         : down_row<0>;
    for (int channel = 0; channel < out.channels; ++channel) {
      run(in.row(channel, taps.first[y]), in.row_stride, taps, y, out.row(channel, y), out.width);
    }
  }
}

}  // namespace feedline::pixels::avx2
#endif
