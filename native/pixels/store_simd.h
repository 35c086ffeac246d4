// Converts pixels to the stored floats. Compiled for each path: see simd/simd.h.

constexpr size_t kValues = kBytes / 4;

template <DataType kType, bool kStreaming = false>
FEEDLINE_INLINE void convert_vector(const uint8_t* in, F32 scale, F32 bias, uint8_t* out) {
  const F32 values = to_floats(load_ints(in)) * scale + bias;
  if constexpr (kStreaming) {
    stream(out, values);
  } else if constexpr (kType == DataType::kFloat32) {
    storeu(out, values);
  } else if constexpr (kType == DataType::kFloat16) {
    store_float16(out, values);
  } else {
    const U32 bits = U32(values);
    store_words(out, (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }
}

template <DataType kType, bool kStreaming = false>
void convert_to(const uint8_t* in, size_t count, const Pattern& pattern, uint8_t* out) {
  // Three vectors hold whole pixels, whatever the channel count.
  constexpr size_t kVectors = 3, kSize = size_of(kType);
  static_assert(kVectors * kValues <= Pattern::kPeriod);
  F32 scale[kVectors], bias[kVectors];
  for (size_t v = 0; v < kVectors; ++v) {
    scale[v] = loadu<F32>(pattern.scale + kValues * v);
    bias[v] = loadu<F32>(pattern.bias + kValues * v);
  }
  size_t at = 0;
  while (at + kVectors * kValues <= count) {
    for (size_t v = 0; v < kVectors; ++v, at += kValues) {
      convert_vector<kType, kStreaming>(in + at, scale[v], bias[v], out + at * kSize);
    }
  }
  for (size_t v = 0; v < kVectors && at < count; ++v, at += kValues) {
    if (at + kValues <= count) {
      convert_vector<kType, kStreaming>(in + at, scale[v], bias[v], out + at * kSize);
    } else {
      uint8_t last[kValues * kSize];
      convert_vector<kType>(in + at, scale[v], bias[v], last);
      std::memcpy(out + at * kSize, last, (count - at) * kSize);
    }
  }
}

void convert(const uint8_t* in, size_t count, const Pattern& pattern, DataType type, void* out) {
  auto* to = static_cast<uint8_t*>(out);
  if (type == DataType::kBfloat16) return convert_to<DataType::kBfloat16>(in, count, pattern, to);
  if (type == DataType::kFloat16) {
#if FEEDLINE_X86 && FEEDLINE_VECTOR_BYTES == 16
    return narrower::convert(in, count, pattern, type, out);  // SSE4 has no float16
#else
    return convert_to<DataType::kFloat16>(in, count, pattern, to);
#endif
  }
  if (pattern.streaming && reinterpret_cast<uintptr_t>(out) % kBytes == 0 && count % kValues == 0) {
    return convert_to<DataType::kFloat32, true>(in, count, pattern, to);
  }
  if (pattern.streaming && kBytes > 32) return narrower::convert(in, count, pattern, type, out);
  convert_to<DataType::kFloat32>(in, count, pattern, to);
}
