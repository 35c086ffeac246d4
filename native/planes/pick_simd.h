// Picks columns of bytes, a span at a time. Compiled for each path: see simd/simd.h.

void pick_rows(const Planes<uint8_t> in, const int* columns, const int* rows,
               const Planes<uint8_t> out, Scratch& memory) {
  // Outputs from `to` on, as many as lie within one span from `from` on.
  struct Run {
    int from, to;
    uint8_t places[kSpan];
  };
  auto* const runs = reinterpret_cast<Run*>(memory.reserve(sizeof(Run) * out.width));
  Run* end = runs;
  for (int x = 0; x < out.width; ++end) {
    int count = 1;
    while (count < kSpan && x + count < out.width &&
           std::abs(columns[x + count] - columns[x]) < kSpan) {
      ++count;
    }
    *end = {std::min(columns[x], columns[x + count - 1]), x, {}};
    for (int i = 0; i < count; ++i, ++x) end->places[i] = columns[x] - end->from;
  }
  for (int channel = 0; channel < in.channels; ++channel) {
    for (int y = 0; y < out.height; ++y) {
      const uint8_t* from = in.row(channel, rows[y]);
      uint8_t* to = out.row(channel, y);
      for (const Run* run = runs; run < end; ++run) {
        pick_bytes(from + run->from, run->places, to + run->to);
      }
    }
  }
}
