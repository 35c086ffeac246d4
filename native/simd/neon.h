// The operations of NEON. x86.h has the same names, and says what they do.

template <class V>
FEEDLINE_INLINE V zip(V a, V b, bool high) {
  switch (sizeof(Element<V>)) {
    case 1:
      return V(high ? vzip2q_u8(U8(a), U8(b)) : vzip1q_u8(U8(a), U8(b)));
    case 2:
      return V(high ? vzip2q_u16(U16(a), U16(b)) : vzip1q_u16(U16(a), U16(b)));
    default:
      static_assert(sizeof(Element<V>) <= 4);
      return V(high ? vzip2q_u32(U32(a), U32(b)) : vzip1q_u32(U32(a), U32(b)));
  }
}

FEEDLINE_INLINE I16 pack(I32 a, I32 b) { return vqmovn_high_s32(vqmovn_s32(a), b); }
FEEDLINE_INLINE U8 pack(I16 a, I16 b) { return U8(vqmovn_high_s16(vqmovn_s16(a), b)); }
FEEDLINE_INLINE U8 pack_unsigned(I16 a, I16 b) { return vqmovun_high_s16(vqmovun_s16(a), b); }

FEEDLINE_INLINE U8 shuffle(U8 bytes, U8 indices) { return vqtbl1q_u8(bytes, indices); }

FEEDLINE_INLINE I16 multiply_fraction(I16 a, I16 b) { return vqrdmulhq_s16(a, b); }

FEEDLINE_INLINE U16 multiply_high(U16 a, U16 b) {
  return vuzp2q_u16(U16(vmull_u16(vget_low_u16(a), vget_low_u16(b))), U16(vmull_high_u16(a, b)));
}
FEEDLINE_INLINE I16 multiply_high(I16 a, I16 b) {
  return vuzp2q_s16(I16(vmull_s16(vget_low_s16(a), vget_low_s16(b))), I16(vmull_high_s16(a, b)));
}

FEEDLINE_INLINE I32 add_products(I32 sums, I16 a, I16 b) {
  const I32 both = vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
  return I32(U32(sums) + U32(both));
}

// NEON multiplies either half of a vector where it lies, so pairs need no zip.
struct Pairs {
  I16 a, b;
  bool high;
};

FEEDLINE_INLINE Pairs pair_up(I16 a, I16 b, bool high) { return {a, b, high}; }

FEEDLINE_INLINE Pairs pair_up(U8 a, U8 b, int quarter) {
  return {I16(zip(a, U8{}, quarter / 2)), I16(zip(b, U8{}, quarter / 2)), quarter % 2 == 1};
}

struct Factors {
  int16x4_t zipped;
};

FEEDLINE_INLINE Factors splat_factors(int32_t both) { return {int16x4_t(vdup_n_s32(both))}; }

FEEDLINE_INLINE I32 add_second(I32 sums, Pairs pairs, Factors factors) {
  return pairs.high ? vmlal_high_lane_s16(sums, pairs.b, factors.zipped, 1)
                    : vmlal_lane_s16(sums, vget_low_s16(pairs.b), factors.zipped, 1);
}

FEEDLINE_INLINE I32 add_products(I32 sums, Pairs pairs, Factors factors) {
  return add_second(pairs.high ? vmlal_high_lane_s16(sums, pairs.a, factors.zipped, 0)
                               : vmlal_lane_s16(sums, vget_low_s16(pairs.a), factors.zipped, 0),
                    pairs, factors);
}

FEEDLINE_INLINE I32 products(Pairs pairs, Factors factors) {
  return add_second(pairs.high ? vmull_high_lane_s16(pairs.a, factors.zipped, 0)
                               : vmull_lane_s16(vget_low_s16(pairs.a), factors.zipped, 0),
                    pairs, factors);
}

FEEDLINE_INLINE uint64_t places_of(uint8_t value, const U8 (&bytes)[4]) {
  const U8 weights{1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  U8 bits[4];
  for (int i = 0; i < 4; ++i) bits[i] = U8(bytes[i] == value) & weights;
  const U8 sums = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
  return U64(vpaddq_u8(sums, sums))[0];
}

FEEDLINE_INLINE I16 load_words(const uint8_t* from) { return I16(vmovl_u8(vld1_u8(from))); }

FEEDLINE_INLINE I32 load_ints(const uint8_t* from) {
  return I32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(loadu<uint32_t>(from))))));
}

template <class V, class T>
FEEDLINE_INLINE V load_lanes(const T* const (&from)[kLanes], ptrdiff_t offset) {
  return loadu<V>(from[0] + offset);
}

template <class V>
FEEDLINE_INLINE V load_in_each_lane(const void* from) {
  return loadu<V>(from);
}

FEEDLINE_INLINE void transpose_lanes(I32 (&)[kLanes]) {}

FEEDLINE_INLINE void store_halves(U8 bytes, uint8_t* low, uint8_t* high) {
  vst1_u8(low, vget_low_u8(bytes));
  vst1_u8(high, vget_high_u8(bytes));
}

FEEDLINE_INLINE void store_quarters(U8 bytes, uint8_t* const (&to)[4], ptrdiff_t offset) {
  for (int i = 0; i < 4; ++i) storeu(to[i] + offset, U32(bytes)[i]);
}

inline constexpr int kSpan = 16, kSpans = 1;

FEEDLINE_INLINE U8 load_spans(const uint8_t* row, const size_t (&starts)[kSpans]) {
  return loadu<U8>(row + starts[0]);
}

inline constexpr uint16_t kWordIndex = 0x8000;
FEEDLINE_INLINE I16 pick_words(U8 spans, U16 indices) { return I16(shuffle(spans, U8(indices))); }

FEEDLINE_INLINE void pick_bytes(const uint8_t* from, const uint8_t* places, uint8_t* to) {
  storeu(to, shuffle(loadu<U8>(from), loadu<U8>(places)));
}

FEEDLINE_INLINE U8 look_up_bytes(const uint8_t* table, U8 indices) {
  U8 found = vqtbl4q_u8(vld1q_u8_x4(table), indices);
  for (uint8_t part = 1; part < 4; ++part) {
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + 64 * part), indices - splat<U8>(64 * part));
  }
  return found;
}

FEEDLINE_INLINE void store_words(void* to, U32 values) { storeu(to, vmovn_u32(values)); }

FEEDLINE_INLINE void store_float16(void* to, F32 values) { storeu(to, vcvt_f16_f32(values)); }

// ARM's cores notice by themselves that whole lines are written, and do not read them first.
FEEDLINE_INLINE void stream(void* to, F32 values) { storeu(to, values); }
inline void end_streaming() {}
