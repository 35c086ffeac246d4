// The hue step in Pillow's HSV. Compiled for each path: see simd/simd.h.
//
// It needs no doubles and few floats, and gives what in_byte_hsv does for every colour and shift.

FEEDLINE_INLINE U16 divide_by_255(U16 values) {
  return multiply_high(values, splat<U16>(0x8081)) >> 7;
}

FEEDLINE_INLINE F32 signed_as_floats(I16 values, bool high) {
  return to_floats(I32(zip(values, values, high)) >> 16);
}

// The hue from 0 to 255 of a place on the hexagon, which is from -1 to 5 sixths of a turn.
FEEDLINE_INLINE I32 to_hue(F32 sixths) {
  const F32 turns = sixths / 6.0f + F32(I32(splat<F32>(1)) & (sixths < 0.0f));
  // Truncates 256 * turns - turns, which a float cannot hold.
  const F32 scaled = turns * 256.0f;
  const I32 whole = truncated(scaled);
  return whole + (scaled - to_floats(whole) < turns);
}

FEEDLINE_INLINE U8 in_sector(U8 sector, uint8_t middle_in, uint8_t low_in, U8 high, U8 middle,
                             U8 low) {
  const U8 low_or_high = sector - low_in < 2 ? low : high;
  const auto is_middle = (sector == middle_in) | (sector == splat<U8>(middle_in + 3));
  return is_middle ? middle : low_or_high;
}

void turn_byte_hsv_row(const uint8_t* in, ptrdiff_t plane, Hue step, int width, uint8_t* red,
                       uint8_t* green, uint8_t* blue) {
  const U16 shift = splat<U16>(static_cast<uint16_t>(static_cast<int>(step.hue)));
  const U8 one = splat<U8>(1);
  for (int x = 0; x < width; x += kBytes) {
    const U8 r = loadu<U8>(in + x), g = loadu<U8>(in + plane + x),
             b = loadu<U8>(in + 2 * plane + x);
    const U8 high = max(r, max(g, b)), chroma = high - min(r, min(g, b));
    const U8 corner = r == high ? U8{} : g == high ? splat<U8>(2) : splat<U8>(4);
    const U8 rising = r == high ? g : g == high ? b : r;
    const U8 falling = r == high ? b : g == high ? r : g;
    // The colour lies gap / chroma from the corner after this one, or from the one before it.
    const U8 gap = high - max(rising, falling), after = U8(rising >= falling);

    I16 sectors[2], middles[2], lows[2];
    for (int half = 0; half < 2; ++half) {
      const I16 backwards = I16(zip(after, after, half));
      const I16 start = widen(corner, half) - 1 - backwards - backwards;
      const I16 steps = (widen(gap, half) ^ backwards) - backwards;
      I32 hues[2], saturations[2];
      for (int i = 0; i < 2; ++i) {
        const F32 range = quarter_as_floats(max(chroma, one), 2 * half + i);
        hues[i] = to_hue(signed_as_floats(start, i) + signed_as_floats(steps, i) / range);
        saturations[i] =
            truncated(range * 255.0f / quarter_as_floats(max(high, one), 2 * half + i));
      }
      const U16 hue = (U16(pack(hues[0], hues[1])) + shift) & 255, value = U16(widen(high, half));
      const U16 sector = multiply_high(hue * 6 + 1, splat<U16>(257)), past = hue * 6 - sector * 255;
      const U16 share = (sector & 1) == 1 ? past : 255 - past;
      const U16 drop = value * U16(pack(saturations[0], saturations[1]));
      // drop * share / 255^2, rounded, in steps that fit 16 bits.
      const U16 whole = divide_by_255(drop), rest = drop - whole * 255;
      const U16 part = divide_by_255(whole * share + 127 + divide_by_255(rest * share + 127));
      sectors[half] = I16(sector);
      middles[half] = I16(value - part);
      lows[half] = I16(value - multiply_high(drop + 128, splat<U16>(257)));
    }
    U8 sector = pack_unsigned(sectors[0], sectors[1]);
    sector = sector == 6 ? U8{} : sector;
    const U8 middle = chroma == 0 ? high : pack_unsigned(middles[0], middles[1]);
    const U8 low = chroma == 0 ? high : pack_unsigned(lows[0], lows[1]);
    store_in_row(red + x, in_sector(sector, 1, 2, high, middle, low), width - x);
    store_in_row(green + x, in_sector(sector, 0, 4, high, middle, low), width - x);
    store_in_row(blue + x, in_sector(sector, 2, 0, high, middle, low), width - x);
  }
}
