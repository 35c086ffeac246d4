// CRC-32C by the processor's own instruction. Compiled for each path: see simd/simd.h.

uint32_t add_words(uint32_t crc, Bytes words) {
  uint64_t wide = crc;
  for (size_t at = 0; at < words.size(); at += 8) {
    const uint64_t word = load<uint64_t>(&words[at]);
#if FEEDLINE_X86
    wide = _mm_crc32_u64(wide, word);
#else
    // The intrinsic needs a flag or an attribute, which compilers spell differently.
    asm(".arch_extension crc\ncrc32cx %w0, %w0, %x1" : "+r"(wide) : "r"(word));
#endif
  }
  return static_cast<uint32_t>(wide);
}
