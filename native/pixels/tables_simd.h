// The look-up of a row. Compiled for each path: see simd/simd.h.

void look_up_row(const uint8_t* __restrict table, const uint8_t* in, int width,
                 uint8_t* __restrict out) {
  for (int x = 0; x < width; x += kBytes) {
    store_in_row(out + x, look_up_bytes(table, loadu<U8>(in + x)), width - x);
  }
}
