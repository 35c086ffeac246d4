// The vector types of a path, and the operations that are the same on every processor.

inline constexpr int kBytes = FEEDLINE_VECTOR_BYTES, kLanes = kBytes / 16;

using U8 = uint8_t __attribute__((vector_size(kBytes)));
using I16 = int16_t __attribute__((vector_size(kBytes)));
using U16 = uint16_t __attribute__((vector_size(kBytes)));
using I32 = int32_t __attribute__((vector_size(kBytes)));
using U32 = uint32_t __attribute__((vector_size(kBytes)));
using U64 = uint64_t __attribute__((vector_size(kBytes)));
using F32 = float __attribute__((vector_size(kBytes)));

template <class V>
using Element = std::remove_cvref_t<decltype(V{}[0])>;

template <class V>
FEEDLINE_INLINE V loadu(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
FEEDLINE_INLINE void storeu(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class V>
FEEDLINE_INLINE V splat(Element<V> value) {
  return value - V{};
}

template <class V>
FEEDLINE_INLINE V min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
FEEDLINE_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

FEEDLINE_INLINE F32 to_floats(I32 values) { return __builtin_convertvector(values, F32); }
FEEDLINE_INLINE I32 truncated(F32 values) { return __builtin_convertvector(values, I32); }

#if FEEDLINE_X86
#include "simd/x86.h"
#else
#include "simd/neon.h"
#endif

// The low or the high half of each lane, at twice the size. Packing undoes it.
FEEDLINE_INLINE I16 widen(U8 bytes, bool high) { return I16(zip(bytes, U8{}, high)); }
FEEDLINE_INLINE I32 widen(U16 words, bool high) { return I32(zip(words, U16{}, high)); }

// Quarter 0, 1, 2 or 3 of each lane.
FEEDLINE_INLINE F32 quarter_as_floats(U8 bytes, int quarter) {
  return to_floats(widen(U16(widen(bytes, quarter / 2)), quarter % 2));
}

// Joins four quarters, clipped to bytes.
FEEDLINE_INLINE U8 pack_quarters(const I32 (&quarters)[4]) {
  return pack_unsigned(pack(quarters[0], quarters[1]), pack(quarters[2], quarters[3]));
}

// The perfect shuffle. If a lane holds 2^n values, n rounds of it make rows of its columns.
template <class V, int kCount>
FEEDLINE_INLINE void riffle(V (&rows)[kCount]) {
  V mixed[kCount];
  for (int i = 0; i < kCount; ++i) mixed[i] = zip(rows[i / 2], rows[i / 2 + kCount / 2], i % 2);
  for (int i = 0; i < kCount; ++i) rows[i] = mixed[i];
}

// For a row with `left` bytes to go, which may be written only up to a multiple of 32.
FEEDLINE_INLINE void store_in_row(uint8_t* to, U8 bytes, int left) {
#if FEEDLINE_VECTOR_BYTES > 32
  if (left <= 32) return storeu(to, _mm512_castsi512_si256(Native(bytes)));
#endif
  (void)left;
  storeu(to, bytes);
}
