#include "jpeg/idct.h"

#if FEEDLINE_X86
namespace feedline::jpeg::avx2 {
namespace {

using namespace idct;

// Row i of two blocks, one in each half of a vector, so that no shuffle crosses the halves.
using Rows = __m256i[8];

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i dot(__m256i pairs, Pair factors) {
  return _mm256_madd_epi16(pairs,
                           _mm256_set1_epi32(factors.b * 65536 + static_cast<uint16_t>(factors.a)));
}

template <bool kRightHalf>
FEEDLINE_AVX2 FEEDLINE_INLINE __m256i pair_up(__m256i a, __m256i b) {
  return kRightHalf ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
}

// Transforms four columns of each block into 32-bit values.
template <int kShift, bool kRightHalf>
FEEDLINE_AVX2 FEEDLINE_INLINE void transform_half(const Rows& in, Rows& out) {
  const __m256i in04 = pair_up<kRightHalf>(in[0], in[4]), in26 = pair_up<kRightHalf>(in[2], in[6]);
  const __m256i in13 = pair_up<kRightHalf>(in[1], in[3]), in57 = pair_up<kRightHalf>(in[5], in[7]);
  const __m256i half = _mm256_set1_epi32(1 << (kShift - 1));
  const __m256i sum = _mm256_add_epi32(dot(in04, kEvenSum), half);
  const __m256i difference = _mm256_add_epi32(dot(in04, kEvenDifference), half);
  const __m256i outer = dot(in26, kEvenOuter), inner = dot(in26, kEvenInner);
  const __m256i even[4] = {_mm256_add_epi32(sum, outer), _mm256_add_epi32(difference, inner),
                           _mm256_sub_epi32(difference, inner), _mm256_sub_epi32(sum, outer)};
  for (int y = 0; y < 4; ++y) {
    const __m256i odd = _mm256_add_epi32(dot(in13, kOdd13[y]), dot(in57, kOdd57[y]));
    out[y] = _mm256_srai_epi32(_mm256_add_epi32(even[y], odd), kShift);
    out[7 - y] = _mm256_srai_epi32(_mm256_sub_epi32(even[y], odd), kShift);
  }
}

template <int kShift>
FEEDLINE_AVX2 FEEDLINE_INLINE void transform(Rows& rows) {
  Rows left, right;
  transform_half<kShift, false>(rows, left);
  transform_half<kShift, true>(rows, right);
  for (int y = 0; y < 8; ++y) rows[y] = _mm256_packs_epi32(left[y], right[y]);
}

// Three rounds of the same perfect shuffle transpose eight rows of eight.
FEEDLINE_AVX2 FEEDLINE_INLINE void transpose(Rows& rows) {
  for (int round = 0; round < 3; ++round) {
    Rows mixed;
    for (int i = 0; i < 4; ++i) {
      mixed[2 * i] = _mm256_unpacklo_epi16(rows[i], rows[i + 4]);
      mixed[2 * i + 1] = _mm256_unpackhi_epi16(rows[i], rows[i + 4]);
    }
    for (int i = 0; i < 8; ++i) rows[i] = mixed[i];
  }
}

// Narrows the columns to bytes and transposes them back, two rows to a half.
FEEDLINE_AVX2 FEEDLINE_INLINE void store(const Rows& columns, bool both, uint8_t* out,
                                         ptrdiff_t stride) {
  __m256i bytes[4];
  for (int i = 0; i < 4; ++i) {
    bytes[i] = _mm256_xor_si256(_mm256_packs_epi16(columns[2 * i], columns[2 * i + 1]),
                                _mm256_set1_epi8(-128));
  }
  for (int round = 0; round < 3; ++round) {
    __m256i mixed[4];
    for (int i = 0; i < 2; ++i) {
      mixed[2 * i] = _mm256_unpacklo_epi8(bytes[i], bytes[i + 2]);
      mixed[2 * i + 1] = _mm256_unpackhi_epi8(bytes[i], bytes[i + 2]);
    }
    for (int i = 0; i < 4; ++i) bytes[i] = mixed[i];
  }
  for (int i = 0; i < 4; ++i, out += 2 * stride) {
    const __m256i two_rows = _mm256_permute4x64_epi64(bytes[i], 0b11011000);
    const __m128i upper = _mm256_castsi256_si128(two_rows),
                  lower = _mm256_extracti128_si256(two_rows, 1);
    if (both) {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out), upper);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out + stride), lower);
    } else {
      _mm_storel_epi64(reinterpret_cast<__m128i*>(out), upper);
      _mm_storel_epi64(reinterpret_cast<__m128i*>(out + stride), lower);
    }
  }
}

FEEDLINE_AVX2 void inverse_row(BlockRow blocks, const int16_t* quantization, uint8_t* out,
                               ptrdiff_t stride) {
  for (int i = 0; i < blocks.count; i += 2) {
    const bool both = i + 1 < blocks.count;
    const int16_t* block = blocks.first + i / 2 * blocks.to_next_pair;
    const auto* left = reinterpret_cast<const __m128i*>(block);
    const auto* right = reinterpret_cast<const __m128i*>(both ? block + blocks.to_partner : block);
    Rows rows;
    for (int y = 0; y < 8; ++y) {
      const __m256i steps =
          _mm256_broadcastsi128_si256(reinterpret_cast<const __m128i*>(quantization)[y]);
      rows[y] = _mm256_mullo_epi16(_mm256_set_m128i(right[y], left[y]), steps);
    }
    transform<kColumnShift>(rows);
    transpose(rows);
    transform<kRowShift>(rows);
    store(rows, both, out + 8 * i, stride);
  }
}

}  // namespace

void inverse_dct(BlockRow blocks, const int16_t* quantization, uint8_t* out, ptrdiff_t stride) {
  inverse_row(blocks, quantization, out, stride);
}

}  // namespace feedline::jpeg::avx2
#endif
