#include "pixels/store.h"

#if FEEDLINE_X86
namespace feedline::pixels::avx2 {
namespace {

FEEDLINE_AVX2 FEEDLINE_INLINE __m128i to_bfloat16(__m256 values) {
  const __m256i bits = _mm256_castps_si256(values);
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
  const __m256i half = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff));
  const __m256i rounded = _mm256_srli_epi32(_mm256_add_epi32(bits, half), 16);
  return _mm_packus_epi32(_mm256_castsi256_si128(rounded), _mm256_extracti128_si256(rounded, 1));
}

template <DataType kType, bool kStreaming = false>
FEEDLINE_AVX2 FEEDLINE_INLINE void convert_eight(const uint8_t* in, __m256 scale, __m256 bias,
                                                 uint8_t* out) {
  const __m256i pixels =
      _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(in)));
  const __m256 values = _mm256_add_ps(_mm256_mul_ps(_mm256_cvtepi32_ps(pixels), scale), bias);
  if constexpr (kStreaming) {
    _mm256_stream_ps(reinterpret_cast<float*>(out), values);
  } else if constexpr (kType == DataType::kFloat32) {
    _mm256_storeu_ps(reinterpret_cast<float*>(out), values);
  } else if constexpr (kType == DataType::kFloat16) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out),
                     _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  } else {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out), to_bfloat16(values));
  }
}

template <DataType kType, bool kStreaming = false>
FEEDLINE_AVX2 void convert_to(const uint8_t* in, size_t count, const Pattern& pattern,
                              uint8_t* out) {
  constexpr size_t kVectors = Pattern::kPeriod / 8, kSize = size_of(kType);
  __m256 scale[kVectors], bias[kVectors];
  for (size_t v = 0; v < kVectors; ++v) {
    scale[v] = _mm256_load_ps(pattern.scale + 8 * v);
    bias[v] = _mm256_load_ps(pattern.bias + 8 * v);
  }
  size_t at = 0;
  while (at + Pattern::kPeriod <= count) {
    for (size_t v = 0; v < kVectors; ++v, at += 8) {
      convert_eight<kType, kStreaming>(in + at, scale[v], bias[v], out + at * kSize);
    }
  }
  for (size_t v = 0; v < kVectors && at < count; ++v, at += 8) {
    if (at + 8 <= count) {
      convert_eight<kType, kStreaming>(in + at, scale[v], bias[v], out + at * kSize);
    } else {
      alignas(32) uint8_t last[8 * kSize];
      convert_eight<kType>(in + at, scale[v], bias[v], last);
      std::memcpy(out + at * kSize, last, (count - at) * kSize);
    }
  }
}

}  // namespace

void convert(const uint8_t* in, size_t count, const Pattern& pattern, DataType type, void* out) {
  const bool whole_vectors = reinterpret_cast<uintptr_t>(out) % 32 == 0 && count % 8 == 0;
  const auto to_float32 = pattern.streaming && whole_vectors ? convert_to<DataType::kFloat32, true>
                                                             : convert_to<DataType::kFloat32>;
  const auto convert_run = type == DataType::kFloat32   ? to_float32
                           : type == DataType::kFloat16 ? convert_to<DataType::kFloat16>
                                                        : convert_to<DataType::kBfloat16>;
  convert_run(in, count, pattern, static_cast<uint8_t*>(out));
}

void end_streaming() { _mm_sfence(); }

}  // namespace feedline::pixels::avx2
#endif
