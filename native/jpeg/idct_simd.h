// The inverse DCT of one block in each lane. Compiled for each path: see simd/simd.h.

using Rows = I16[8];

FEEDLINE_INLINE Factors factors_of(Pair pair) {
  return splat_factors(pair.b * 65536 + static_cast<uint16_t>(pair.a));
}

// Transforms four columns of each block into 32-bit values.
template <int kShift>
FEEDLINE_INLINE void transform_half(const Rows& in, bool right, I32 (&out)[8]) {
  const Pairs in04 = pair_up(in[0], in[4], right), in26 = pair_up(in[2], in[6], right);
  const Pairs in13 = pair_up(in[1], in[3], right), in57 = pair_up(in[5], in[7], right);
  const I32 half = splat<I32>(1 << (kShift - 1));
  // Unsigned, so that sums of absurd coefficients wrap.
  const U32 sum = U32(add_products(half, in04, factors_of(kEvenSum)));
  const U32 difference = U32(add_products(half, in04, factors_of(kEvenDifference)));
  const U32 outer = U32(products(in26, factors_of(kEvenOuter)));
  const U32 inner = U32(products(in26, factors_of(kEvenInner)));
  const U32 even[4] = {sum + outer, difference + inner, difference - inner, sum - outer};
  for (int y = 0; y < 4; ++y) {
    const U32 odd =
        U32(add_products(products(in13, factors_of(kOdd13[y])), in57, factors_of(kOdd57[y])));
    out[y] = I32(even[y] + odd) >> kShift;
    out[7 - y] = I32(even[y] - odd) >> kShift;
  }
}

template <int kShift>
FEEDLINE_INLINE void transform(Rows& rows) {
  I32 left[8], right[8];
  transform_half<kShift>(rows, false, left);
  transform_half<kShift>(rows, true, right);
  for (int y = 0; y < 8; ++y) rows[y] = pack(left[y], right[y]);
}

// Narrows the columns to bytes and transposes them back, two rows to a lane.
FEEDLINE_INLINE void store_columns(const Rows& columns, uint8_t* out, ptrdiff_t stride) {
  U8 bytes[4];
  for (int i = 0; i < 4; ++i) bytes[i] = pack(columns[2 * i], columns[2 * i + 1]) ^ 128;
  for (int round = 0; round < 3; ++round) riffle(bytes);
  for (int i = 0; i < 4; ++i, out += 2 * stride) store_halves(bytes[i], out, out + stride);
}

void inverse_dct(BlockRow blocks, const int16_t* quantization, uint8_t* out, ptrdiff_t stride) {
  int i = 0;
  for (; i + kLanes <= blocks.count; i += kLanes) {
    const int16_t* from[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) from[lane] = blocks.at(i + lane);
    Rows rows;
    for (int y = 0; y < 8; ++y) {
      rows[y] = I16(load_lanes<U16>(from, 8 * y) * load_in_each_lane<U16>(quantization + 8 * y));
    }
    transform<kColumnShift>(rows);
    for (int round = 0; round < 3; ++round) riffle(rows);
    transform<kRowShift>(rows);
    store_columns(rows, out + 8 * i, stride);
  }
  if (kLanes > 1 && i < blocks.count) {
    narrower::inverse_dct({blocks.at(i), blocks.to_partner, blocks.to_next_pair, blocks.count - i},
                          quantization, out + 8 * i, stride);
  }
}
