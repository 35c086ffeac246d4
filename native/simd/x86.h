// The operations of SSE4, AVX2 and AVX-512. neon.h has the same names.

#if FEEDLINE_VECTOR_BYTES == 16
using Native = __m128i;
#define X86(operation) _mm_##operation
#elif FEEDLINE_VECTOR_BYTES == 32
using Native = __m256i;
#define X86(operation) _mm256_##operation
#else
using Native = __m512i;
#define X86(operation) _mm512_##operation
#endif

// Values of `a` and `b` in turn, from the low or the high half of each lane.
template <class V>
FEEDLINE_INLINE V zip(V a, V b, bool high) {
  const Native x = Native(a), y = Native(b);
  switch (sizeof(Element<V>)) {
    case 1:
      return V(high ? X86(unpackhi_epi8)(x, y) : X86(unpacklo_epi8)(x, y));
    case 2:
      return V(high ? X86(unpackhi_epi16)(x, y) : X86(unpacklo_epi16)(x, y));
    default:
      static_assert(sizeof(Element<V>) <= 4);
      return V(high ? X86(unpackhi_epi32)(x, y) : X86(unpacklo_epi32)(x, y));
  }
}

// In each lane, the values of `a` and then of `b`, clipped to half the size.
FEEDLINE_INLINE I16 pack(I32 a, I32 b) { return I16(X86(packs_epi32)(Native(a), Native(b))); }
FEEDLINE_INLINE U8 pack(I16 a, I16 b) { return U8(X86(packs_epi16)(Native(a), Native(b))); }
FEEDLINE_INLINE U8 pack_unsigned(I16 a, I16 b) {
  return U8(X86(packus_epi16)(Native(a), Native(b)));
}

// An index is below 16, or has its top bit set and gives zero.
FEEDLINE_INLINE U8 shuffle(U8 bytes, U8 indices) {
  return U8(X86(shuffle_epi8)(Native(bytes), Native(indices)));
}

// a * b / 2^15, rounded. They must not both be -2^15.
FEEDLINE_INLINE I16 multiply_fraction(I16 a, I16 b) {
  return I16(X86(mulhrs_epi16)(Native(a), Native(b)));
}

// a * b / 2^16, rounded down.
FEEDLINE_INLINE U16 multiply_high(U16 a, U16 b) {
  return U16(X86(mulhi_epu16)(Native(a), Native(b)));
}
FEEDLINE_INLINE I16 multiply_high(I16 a, I16 b) {
  return I16(X86(mulhi_epi16)(Native(a), Native(b)));
}

// sums[i] + a[2i] * b[2i] + a[2i + 1] * b[2i + 1], wrapping.
FEEDLINE_INLINE I32 add_products(I32 sums, I16 a, I16 b) {
#if FEEDLINE_VECTOR_BYTES == 64
  return I32(_mm512_dpwssd_epi32(Native(sums), Native(a), Native(b)));
#else
  return I32(U32(sums) + U32(X86(madd_epi16)(Native(a), Native(b))));
#endif
}

// Half of each lane of two vectors, in the form that the processor multiplies best.
struct Pairs {
  I16 zipped;
};

FEEDLINE_INLINE Pairs pair_up(I16 a, I16 b, bool high) { return {zip(a, b, high)}; }

// The same for a quarter of each lane of bytes.
FEEDLINE_INLINE Pairs pair_up(U8 a, U8 b, int quarter) {
  return {I16(zip(zip(a, b, quarter / 2), U8{}, quarter % 2))};
}

// Two 16-bit factors, of which the low half of `both` is the first.
struct Factors {
  I16 zipped;
};

FEEDLINE_INLINE Factors splat_factors(int32_t both) { return {I16(splat<I32>(both))}; }

FEEDLINE_INLINE I32 add_products(I32 sums, Pairs pairs, Factors factors) {
  return add_products(sums, pairs.zipped, factors.zipped);
}

FEEDLINE_INLINE I32 products(Pairs pairs, Factors factors) {
  return I32(X86(madd_epi16)(Native(pairs.zipped), Native(factors.zipped)));
}

// Bit i is set if byte i of the 64 is `value`.
FEEDLINE_INLINE uint64_t places_of(uint8_t value, const U8 (&bytes)[64 / kBytes]) {
#if FEEDLINE_VECTOR_BYTES == 64
  return _mm512_cmpeq_epi8_mask(Native(bytes[0]), Native(splat<U8>(value)));
#else
  uint64_t places = 0;
  for (int i = 0; i < 64 / kBytes; ++i) {
    const uint32_t found = X86(movemask_epi8)(Native(bytes[i] == value));
    places |= uint64_t{found} << (i * kBytes);
  }
  return places;
#endif
}

// Load as many bytes as the result has values, in order.
#if FEEDLINE_VECTOR_BYTES == 16
FEEDLINE_INLINE I16 load_words(const uint8_t* from) {
  return I16(_mm_cvtepu8_epi16(_mm_loadu_si64(from)));
}
FEEDLINE_INLINE I32 load_ints(const uint8_t* from) {
  return I32(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(loadu<int>(from))));
}
#elif FEEDLINE_VECTOR_BYTES == 32
FEEDLINE_INLINE I16 load_words(const uint8_t* from) {
  return I16(_mm256_cvtepu8_epi16(loadu<__m128i>(from)));
}
FEEDLINE_INLINE I32 load_ints(const uint8_t* from) {
  return I32(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}
#else
FEEDLINE_INLINE I16 load_words(const uint8_t* from) {
  return I16(_mm512_cvtepu8_epi16(loadu<__m256i>(from)));
}
FEEDLINE_INLINE I32 load_ints(const uint8_t* from) {
  return I32(_mm512_cvtepu8_epi32(loadu<__m128i>(from)));
}
#endif

// Lane i comes from from[i] + offset.
template <class V, class T>
FEEDLINE_INLINE V load_lanes(const T* const (&from)[kLanes], ptrdiff_t offset) {
  const __m128i first = loadu<__m128i>(from[0] + offset);
#if FEEDLINE_VECTOR_BYTES == 16
  return V(first);
#elif FEEDLINE_VECTOR_BYTES == 32
  return V(_mm256_set_m128i(loadu<__m128i>(from[1] + offset), first));
#else
  const __m256i low = _mm256_set_m128i(loadu<__m128i>(from[1] + offset), first);
  const __m256i high =
      _mm256_set_m128i(loadu<__m128i>(from[3] + offset), loadu<__m128i>(from[2] + offset));
  return V(_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1));
#endif
}

// The same 16 bytes in every lane.
template <class V>
FEEDLINE_INLINE V load_in_each_lane(const void* from) {
#if FEEDLINE_VECTOR_BYTES == 16
  return loadu<V>(from);
#elif FEEDLINE_VECTOR_BYTES == 32
  return V(_mm256_broadcastsi128_si256(loadu<__m128i>(from)));
#else
  return V(_mm512_broadcast_i32x4(loadu<__m128i>(from)));
#endif
}

// Lane i of vector j changes places with lane j of vector i.
FEEDLINE_INLINE void transpose_lanes([[maybe_unused]] I32 (&v)[kLanes]) {
#if FEEDLINE_VECTOR_BYTES == 32
  const Native a = Native(v[0]), b = Native(v[1]);
  v[0] = I32(_mm256_permute2x128_si256(a, b, 0x20));
  v[1] = I32(_mm256_permute2x128_si256(a, b, 0x31));
#elif FEEDLINE_VECTOR_BYTES == 64
  for (int round = 0; round < 2; ++round) {
    const Native a = Native(v[0]), b = Native(v[1]), c = Native(v[2]), d = Native(v[3]);
    v[0] = I32(_mm512_shuffle_i32x4(a, b, 0b10001000));
    v[1] = I32(_mm512_shuffle_i32x4(c, d, 0b10001000));
    v[2] = I32(_mm512_shuffle_i32x4(a, b, 0b11011101));
    v[3] = I32(_mm512_shuffle_i32x4(c, d, 0b11011101));
  }
#endif
}

FEEDLINE_INLINE void store_lane_halves(__m128i lane, uint8_t* low, uint8_t* high) {
  storeu(low, lane[0]);
  storeu(high, lane[1]);
}

// Writes the low halves of all lanes to `low`, and their high halves to `high`.
FEEDLINE_INLINE void store_halves(U8 bytes, uint8_t* low, uint8_t* high) {
#if FEEDLINE_VECTOR_BYTES == 16
  store_lane_halves(Native(bytes), low, high);
#elif FEEDLINE_VECTOR_BYTES == 32
  const Native sorted = _mm256_permute4x64_epi64(Native(bytes), 0b11011000);
  storeu(low, _mm256_castsi256_si128(sorted));
  storeu(high, _mm256_extracti128_si256(sorted, 1));
#else
  const Native sorted =
      _mm512_permutexvar_epi64(Native(U64{0, 2, 4, 6, 1, 3, 5, 7}), Native(bytes));
  storeu(low, _mm512_castsi512_si256(sorted));
  storeu(high, _mm512_extracti64x4_epi64(sorted, 1));
#endif
}

// Writes quarter i of all lanes to to[i] + offset.
FEEDLINE_INLINE void store_quarters(U8 bytes, uint8_t* const (&to)[4], ptrdiff_t offset) {
#if FEEDLINE_VECTOR_BYTES == 16
  for (int i = 0; i < 4; ++i) storeu(to[i] + offset, U32(bytes)[i]);
#elif FEEDLINE_VECTOR_BYTES == 32
  const Native sorted =
      _mm256_permutevar8x32_epi32(Native(bytes), Native(I32{0, 4, 1, 5, 2, 6, 3, 7}));
  store_lane_halves(_mm256_castsi256_si128(sorted), to[0] + offset, to[1] + offset);
  store_lane_halves(_mm256_extracti128_si256(sorted, 1), to[2] + offset, to[3] + offset);
#else
  const Native sorted = _mm512_permutexvar_epi32(
      Native(I32{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}), Native(bytes));
  storeu(to[0] + offset, _mm512_castsi512_si128(sorted));
  storeu(to[1] + offset, _mm512_extracti32x4_epi32(sorted, 1));
  storeu(to[2] + offset, _mm512_extracti32x4_epi32(sorted, 2));
  storeu(to[3] + offset, _mm512_extracti32x4_epi32(sorted, 3));
#endif
}

// A span is as many bytes as one instruction can pick from: a lane, or with AVX-512 a vector.
inline constexpr int kSpan = kBytes == 64 ? 64 : 16, kSpans = kBytes / kSpan;

// Span i comes from row + starts[i].
FEEDLINE_INLINE U8 load_spans(const uint8_t* row, const size_t (&starts)[kSpans]) {
#if FEEDLINE_VECTOR_BYTES == 32
  return load_lanes<U8, uint8_t>({row + starts[0], row + starts[1]}, 0);
#else
  return loadu<U8>(row + starts[0]);
#endif
}

// Bytes of each span, as 16-bit values. An index is kWordIndex plus a place in the span.
inline constexpr uint16_t kWordIndex = 0x8000;
FEEDLINE_INLINE I16 pick_words(U8 spans, U16 indices) {
#if FEEDLINE_VECTOR_BYTES == 64
  return I16(_mm512_maskz_permutexvar_epi8(0x5555555555555555, Native(indices), Native(spans)));
#else
  return I16(shuffle(spans, U8(indices)));
#endif
}

// to[i] = from[places[i]] for one span.
FEEDLINE_INLINE void pick_bytes(const uint8_t* from, const uint8_t* places, uint8_t* to) {
#if FEEDLINE_VECTOR_BYTES == 64
  storeu(to, _mm512_permutexvar_epi8(loadu<Native>(places), loadu<Native>(from)));
#else
  storeu(to, _mm_shuffle_epi8(loadu<__m128i>(from), loadu<__m128i>(places)));
#endif
}

// `table` has 256 entries.
FEEDLINE_INLINE U8 look_up_bytes(const uint8_t* table, U8 indices) {
#if FEEDLINE_VECTOR_BYTES == 64
  const Native at = Native(indices);
  const Native low = _mm512_permutex2var_epi8(loadu<Native>(table), at, loadu<Native>(table + 64));
  const Native high =
      _mm512_permutex2var_epi8(loadu<Native>(table + 128), at, loadu<Native>(table + 192));
  return U8(_mm512_mask_blend_epi8(_mm512_movepi8_mask(at), low, high));
#else
  // The saturating addition sets the top bit of every index that belongs to another part.
  U8 found{};
  for (int start = 0; start < 256; start += 16, indices -= 16) {
    const U8 own = U8(X86(adds_epu8)(Native(indices), Native(splat<U8>(0x70))));
    found |= shuffle(load_in_each_lane<U8>(table + start), own);
  }
  return found;
#endif
}

// Writes values below 2^16 as 16 bits each, in order.
FEEDLINE_INLINE void store_words(void* to, U32 values) {
  const Native all = Native(values);
#if FEEDLINE_VECTOR_BYTES == 16
  storeu(to, _mm_packus_epi32(all, all)[0]);
#elif FEEDLINE_VECTOR_BYTES == 32
  storeu(to, _mm_packus_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1)));
#else
  storeu(to, _mm512_cvtepi32_epi16(all));
#endif
}

#if FEEDLINE_VECTOR_BYTES == 16
void store_float16(void* to, F32 values);  // SSE4 has none
#else
FEEDLINE_INLINE void store_float16(void* to, F32 values) {
  storeu(to, X86(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT));
}
#endif

// Writes past the cache, to an aligned place. Other threads see it after end_streaming.
FEEDLINE_INLINE void stream(void* to, F32 values) {
  X86(stream_ps)(static_cast<float*>(to), values);
}
inline void end_streaming() { _mm_sfence(); }

#undef X86
