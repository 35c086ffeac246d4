// The blend of the enhance step. Compiled for each path: see simd/simd.h.

void blend_row(const uint8_t* in, const uint8_t* dull, float factor, float rounding, int width,
               uint8_t* out) {
  for (int x = 0; x < width; x += kBytes) {
    const U8 own = loadu<U8>(in + x), other = loadu<U8>(dull + x);
    I32 blended[4];
    for (int i = 0; i < 4; ++i) {
      const F32 base = quarter_as_floats(other, i);
      blended[i] = truncated(base + factor * (quarter_as_floats(own, i) - base) + rounding);
    }
    store_in_row(out + x, pack_quarters(blended), width - x);
  }
}
