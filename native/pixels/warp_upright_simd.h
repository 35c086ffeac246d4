// Blends one row across, for an upright warp. Compiled for each path: see simd/simd.h.

constexpr int kOutputs = kBytes / 4, kInSpan = kOutputs / kSpans;

// False if the taps of neighbouring outputs do not lie in one span, as when shrinking much.
bool find_spans(const Axis<2>& across, int count, Spans& spans) {
  for (int begin = 0; begin < count; begin += kInSpan) {
    const int* taps = across.first_tap + begin;
    const int start = std::min(taps[0], taps[kInSpan - 1]);
    spans.starts[begin / kInSpan] = start;
    for (int i = 0; i < kInSpan; ++i) {
      const int offset = taps[i] - start;
      if (offset < 0 || offset + 2 > kSpan) return false;
      spans.indices[begin + i] = (kWordIndex + offset) * 0x10001u + 0x10000u;
    }
  }
  return true;
}

void blend_across(const uint8_t* row, const Axis<2>& across, const Spans& spans, int count,
                  float* line) {
  for (int x = 0; x < count; x += kOutputs) {
    size_t starts[kSpans];
    std::copy_n(spans.starts + x / kInSpan, kSpans, starts);
    const I32 pairs = I32(pick_words(load_spans(row, starts), loadu<U16>(spans.indices + x)));
    storeu(line + x, to_floats(pairs & 255) * loadu<F32>(across.weights.of[0] + x) +
                         to_floats(pairs >> 16) * loadu<F32>(across.weights.of[1] + x));
  }
}
