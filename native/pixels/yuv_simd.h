// YUV to RGB. Compiled for each path: see simd/simd.h.

FEEDLINE_INLINE I16 times(I16 values, int16_t factor) {
  return multiply_high(values, splat<I16>(factor));
}

// Adds what a pair of pixels shares to each of the two.
FEEDLINE_INLINE U8 with_chroma(I16 even, I16 odd, I16 chroma) {
  const U8 both = pack_unsigned(even + chroma, odd + chroma);
  constexpr uint8_t kInTurn[16] = {0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15};
  return shuffle(both, load_in_each_lane<U8>(kInTurn));
}

void convert_row(Row row, YuvMatrix matrix, int width) {
  if (width < kBytes) return narrower::convert_row(row, matrix, width);
  for (int next = 0; next < width; next += kBytes) {
    const int x = next + kBytes <= width ? next : width - kBytes;
    const U16 pairs = loadu<U16>(row.y + x);
    const I16 even = times(I16((pairs & 255) << 3) - matrix.black, matrix.luma);
    const I16 odd = times(I16(pairs >> 8 << 3) - matrix.black, matrix.luma);
    const I16 u = (load_words(row.u + x / 2) - 128) * 8, v = (load_words(row.v + x / 2) - 128) * 8;
    const I16 green = times(u, matrix.green_of_u) + times(v, matrix.green_of_v);
    storeu(row.red + x, with_chroma(even, odd, times(v, matrix.red_of_v)));
    storeu(row.green + x, with_chroma(even, odd, green));
    storeu(row.blue + x, with_chroma(even, odd, times(u, matrix.blue_of_u)));
  }
}
