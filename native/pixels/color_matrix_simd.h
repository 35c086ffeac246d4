// One row of the colour matrix step. Compiled for each path: see simd/simd.h.

void weigh_row(const uint8_t* red, const uint8_t* green, const uint8_t* blue,
               ColorMatrix::Row weights, int width, uint8_t* out) {
  for (int x = 0; x < width; x += kBytes) {
    const U8 r = loadu<U8>(red + x), g = loadu<U8>(green + x), b = loadu<U8>(blue + x);
    I32 sums[4];
    for (int i = 0; i < 4; ++i) {
      sums[i] =
          truncated(quarter_as_floats(r, i) * weights[0] + quarter_as_floats(g, i) * weights[1] +
                    quarter_as_floats(b, i) * weights[2] + weights[3]);
    }
    store_in_row(out + x, pack_quarters(sums), width - x);
  }
}
