#include "jpeg/color.h"

#if FEEDLINE_X86
namespace feedline::jpeg::avx2 {
namespace {

// Whole multiples are added separately, and what is left fits a rounding 16-bit multiply.
constexpr int kRedFraction = (kRedOfCr - 65536 + 1) / 2,
              kBlueFraction = (kBlueOfCb - 2 * 65536) / 2;

constexpr bool fractions_are_exact() {
  for (int value = -128; value < 128; ++value) {
    if (value + ((value * kRedFraction + 16384) >> 15) != (value * kRedOfCr + 32768) >> 16)
      return false;
    if (2 * value + ((value * kBlueFraction + 16384) >> 15) != (value * kBlueOfCb + 32768) >> 16)
      return false;
  }
  return true;
}
static_assert(fractions_are_exact());

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i load(const uint8_t* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}

FEEDLINE_AVX2 FEEDLINE_INLINE void store(uint8_t* to, __m256i value) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), value);
}

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i times_three(__m256i value) {
  return _mm256_add_epi16(value, _mm256_add_epi16(value, value));
}

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i columns(const uint8_t* near, const uint8_t* far) {
  const __m256i nearer =
      _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(near)));
  const __m256i farther =
      _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(far)));
  return _mm256_add_epi16(times_three(nearer), farther);
}

FEEDLINE_AVX2 void upsample_row(const uint8_t* near, const uint8_t* far, Rounding rounding,
                                uint8_t* out, int width) {
  const __m256i even_half = _mm256_set1_epi16(rounding.even),
                odd_half = _mm256_set1_epi16(rounding.odd);
  for (int x = 0; x < width; x += 32, near += 16, far += 16) {
    const __m256i own = times_three(columns(near, far));
    const __m256i even =
        _mm256_add_epi16(_mm256_add_epi16(own, even_half), columns(near - 1, far - 1));
    const __m256i odd =
        _mm256_add_epi16(_mm256_add_epi16(own, odd_half), columns(near + 1, far + 1));
    store(out + x, _mm256_or_si256(_mm256_srli_epi16(even, 4),
                                   _mm256_slli_epi16(_mm256_srli_epi16(odd, 4), 8)));
  }
}

struct Rgb {
  __m256i red, green, blue;
};

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i green_fraction(__m256i chroma_pairs) {
  const __m256i factors =
      _mm256_set1_epi32((kGreenOfCr + 65536) * 65536 + static_cast<uint16_t>(kGreenOfCb));
  return _mm256_srai_epi32(
      _mm256_add_epi32(_mm256_madd_epi16(chroma_pairs, factors), _mm256_set1_epi32(32768)), 16);
}

FEEDLINE_AVX2 FEEDLINE_INLINE Rgb convert(__m256i luma, __m256i cb, __m256i cr) {
  cb = _mm256_sub_epi16(cb, _mm256_set1_epi16(128));
  cr = _mm256_sub_epi16(cr, _mm256_set1_epi16(128));
  const __m256i red = _mm256_mulhrs_epi16(cr, _mm256_set1_epi16(kRedFraction));
  const __m256i blue = _mm256_mulhrs_epi16(cb, _mm256_set1_epi16(kBlueFraction));
  const __m256i green = _mm256_packs_epi32(green_fraction(_mm256_unpacklo_epi16(cb, cr)),
                                           green_fraction(_mm256_unpackhi_epi16(cb, cr)));
  return {_mm256_add_epi16(_mm256_add_epi16(luma, cr), red),
          _mm256_add_epi16(_mm256_sub_epi16(luma, cr), green),
          _mm256_add_epi16(_mm256_add_epi16(luma, cb), _mm256_add_epi16(cb, blue))};
}

FEEDLINE_AVX2 void convert_row(const uint8_t* luma, const uint8_t* cb, const uint8_t* cr,
                               RgbRow out, int width) {
  const __m256i zero = _mm256_setzero_si256();
  for (int x = 0; x < width; x += 32) {
    const __m256i y = load(luma + x), b = load(cb + x), r = load(cr + x);
    const Rgb low = convert(_mm256_unpacklo_epi8(y, zero), _mm256_unpacklo_epi8(b, zero),
                            _mm256_unpacklo_epi8(r, zero));
    const Rgb high = convert(_mm256_unpackhi_epi8(y, zero), _mm256_unpackhi_epi8(b, zero),
                             _mm256_unpackhi_epi8(r, zero));
    store(out.red + x, _mm256_packus_epi16(low.red, high.red));
    store(out.green + x, _mm256_packus_epi16(low.green, high.green));
    store(out.blue + x, _mm256_packus_epi16(low.blue, high.blue));
  }
}

}  // namespace

void upsample_across(const uint8_t* near, const uint8_t* far, Rounding rounding, uint8_t* out,
                     int width) {
  upsample_row(near, far, rounding, out, width);
}

void to_rgb(const uint8_t* luma, const uint8_t* cb, const uint8_t* cr, RgbRow out, int width) {
  convert_row(luma, cb, cr, out, width);
}

}  // namespace feedline::jpeg::avx2
#endif
