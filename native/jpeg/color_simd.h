// Chroma upsampling and colour conversion. Compiled for each path: see simd/simd.h.

FEEDLINE_INLINE I16 columns(const uint8_t* near, const uint8_t* far) {
  return load_words(near) * 3 + load_words(far);
}

void upsample_across(const uint8_t* near, const uint8_t* far, Rounding rounding, uint8_t* out,
                     int width) {
  const I16 even_half = splat<I16>(rounding.even), odd_half = splat<I16>(rounding.odd);
  for (int x = 0; x < width; x += kBytes, near += kBytes / 2, far += kBytes / 2) {
    const I16 own = columns(near, far) * 3;
    const U16 even = U16(own + even_half + columns(near - 1, far - 1));
    const U16 odd = U16(own + odd_half + columns(near + 1, far + 1));
    store_in_row(out + x, U8(even >> 4 | odd >> 4 << 8), width - x);
  }
}

FEEDLINE_INLINE I32 green_fraction(Pairs chroma) {
  constexpr int32_t kBoth = (kGreenOfCr + 65536) * 65536 + static_cast<uint16_t>(kGreenOfCb);
  return add_products(splat<I32>(kHalf), chroma, splat_factors(kBoth)) >> 16;
}

void to_rgb(const uint8_t* luma, const uint8_t* cb, const uint8_t* cr, RgbRow out, int width) {
  for (int x = 0; x < width; x += kBytes) {
    const U8 all_luma = loadu<U8>(luma + x), all_cb = loadu<U8>(cb + x), all_cr = loadu<U8>(cr + x);
    I16 red[2], green[2], blue[2];
    for (int half = 0; half < 2; ++half) {
      const I16 y = widen(all_luma, half);
      const I16 blueness = widen(all_cb, half) - 128, redness = widen(all_cr, half) - 128;
      red[half] = y + redness + multiply_fraction(redness, splat<I16>(kRedFraction));
      green[half] = y - redness +
                    pack(green_fraction(pair_up(blueness, redness, false)),
                         green_fraction(pair_up(blueness, redness, true)));
      blue[half] = y + blueness + blueness + multiply_fraction(blueness, splat<I16>(kBlueFraction));
    }
    store_in_row(out.red + x, pack_unsigned(red[0], red[1]), width - x);
    store_in_row(out.green + x, pack_unsigned(green[0], green[1]), width - x);
    store_in_row(out.blue + x, pack_unsigned(blue[0], blue[1]), width - x);
  }
}
