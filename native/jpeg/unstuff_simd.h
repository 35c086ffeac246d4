// Unstuffing, 64 bytes at a time. Compiled for each path: see simd/simd.h.

Cursor unstuff(Cursor at, const uint8_t* end) {
  constexpr int kStep = 64;
  while (end - at.in > kStep) {
    U8 bytes[kStep / kBytes];
    for (int i = 0; i < kStep / kBytes; ++i) {
      bytes[i] = loadu<U8>(at.in + i * kBytes);
      storeu(at.out + i * kBytes, bytes[i]);
    }
    const uint64_t found = places_of(0xff, bytes);
    if (!found) {
      at = {at.in + kStep, at.out + kStep};
      continue;
    }
    const size_t plain = __builtin_ctzll(found);
    if (at.in[plain + 1] != 0) return {at.in + plain, at.out + plain};
    at = {at.in + plain + 2, at.out + plain + 1};
  }
  return portable::unstuff(at, end);
}
