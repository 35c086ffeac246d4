// The two passes of a resize. Compiled for each path: see simd/simd.h.

constexpr int kRows = 4;  // rows that share one load of the weights
constexpr int kOutputs = kBytes / 4;
using Rows = RowGroup<kRows>;

// Sums of products, each kept in two parts like the weights.
struct Sums {
  I32 high, low;

  template <class Values, class Weights>
  FEEDLINE_INLINE void add(Values values, Weights high_weights, Weights low_weights) {
    high = add_products(high, values, high_weights);
    low = add_products(low, values, low_weights);
  }

  FEEDLINE_INLINE I32 total() const { return (high << Taps::kLowBits) + low; }
};

// Shifts all but one fractional bit away, and rounds that one off at 16 bits, twice as many at
// once.
FEEDLINE_INLINE I16 to_words(const Sums& first, const Sums& second) {
  const I16 doubled = pack(first.total() >> (Taps::kBits - 1), second.total() >> (Taps::kBits - 1));
  return multiply_fraction(doubled, splat<I16>(1 << 14));
}

FEEDLINE_INLINE U8 to_pixels(const Sums (&sums)[4]) {
  return pack_unsigned(to_words(sums[0], sums[1]), to_words(sums[2], sums[3]));
}

// One vector of outputs. Each span is loaded from its start, and `indices` picks each output's
// first two taps from it. The next two taps lie two bytes on.
struct alignas(kBytes) Group {
  uint32_t indices[kOutputs];
  size_t starts[kSpans];
};

struct Grouped {
  const Group* groups;
  const int32_t* weights;  // for each group and pair of taps: the high parts, then the low parts
  int reach;               // how far into its span an output's first tap may lie
};

// The result is of no use if its reach leaves no room for a pair of taps, as when shrinking over
// four times.
Grouped regroup(const Taps& taps, Scratch& memory) {
  constexpr int kInSpan = kOutputs / kSpans;
  if (taps.width + kSpan > Image::kReadSlack) return {nullptr, nullptr, kSpan};
  const size_t count = divide_up(taps.count, kOutputs), pairs = taps.width / 2;
  auto* groups =
      reinterpret_cast<Group*>(memory.reserve(count * (sizeof(Group) + pairs * 2 * kBytes)));
  auto* weights = reinterpret_cast<int32_t*>(groups + count);
  const size_t last = taps.count - 1;
  int reach = 0;
  for (size_t span = 0; span < count * kSpans && reach + 2 <= kSpan; ++span) {
    Group& group = groups[span / kSpans];
    const size_t begin = span * kInSpan, end = begin + kInSpan;
    const int start =
        std::min(taps.first[std::min(begin, last)], taps.first[std::min(end - 1, last)]);
    group.starts[span % kSpans] = start;
    for (size_t i = begin; i < end; ++i) {
      const size_t output = std::min(i, last);
      const int offset = taps.first[output] - start;
      reach = std::max(reach, offset < 0 ? kSpan : offset);
      group.indices[i % kOutputs] = (kWordIndex + offset) * 0x10001u + 0x10000u;
      for (size_t pair = 0; pair < pairs; ++pair) {
        int32_t* to = weights + (i / kOutputs * pairs + pair) * 2 * kOutputs + i % kOutputs;
        to[0] = load<int32_t>(&taps.high[output * taps.width + pair * 2]);
        to[kOutputs] = load<int32_t>(&taps.low[output * taps.width + pair * 2]);
      }
    }
  }
  return {groups, weights, reach};
}

// kPairs is the number of tap pairs if they are few and all lie in the spans, else 0.
template <int kPairs>
void across_grouped(const Rows rows, const Taps& taps, Grouped grouped) {
  const int pairs = kPairs ? kPairs : taps.width / 2, count = taps.count;
  for (int x = 0; x < count; x += kOutputs, ++grouped.groups) {
    const Group& group = *grouped.groups;
    U16 indices = loadu<U16>(group.indices);
    U8 spans[kRows];
    Sums sums[kRows] = {};
    for (int pair = 0; pair < pairs; ++pair, grouped.weights += 2 * kOutputs) {
      const I16 high = loadu<I16>(grouped.weights), low = loadu<I16>(grouped.weights + kOutputs);
      for (int r = 0; r < kRows; ++r) {
        if (!kPairs || pair == 0) spans[r] = load_spans(rows.in[r] + pair * 2, group.starts);
        sums[r].add(pick_words(spans[r], indices), high, low);
      }
      if (kPairs) indices += 2;
    }
    store_quarters(to_pixels(sums), rows.out, x);
  }
}

#if FEEDLINE_VECTOR_BYTES <= 32
// One dot product an output, for long filters.
void across_singly(const Rows rows, const Taps& taps) {
  constexpr int kTaps = kBytes / 2;
  static constexpr int16_t kPlaces[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  for (int x = 0; x < taps.count; ++x) {
    const size_t start = static_cast<size_t>(x) * taps.width;
    const int first = taps.first[x], used = taps.used[x];
    Sums sums[kRows] = {};
    for (int k = 0; k < used; k += kTaps) {
      const I16 wanted = loadu<I16>(kPlaces) < splat<I16>(std::min(used - k, kTaps));
      const I16 high = loadu<I16>(&taps.high[start + k]) & wanted;
      const I16 low = loadu<I16>(&taps.low[start + k]) & wanted;
      for (int r = 0; r < kRows; ++r) sums[r].add(load_words(rows.in[r] + first + k), high, low);
    }
    // Adds up each row's sums: within the lanes, and then across them.
    I32 totals[kRows];
    for (int r = 0; r < kRows; ++r) totals[r] = sums[r].total();
    for (int left = kRows / 2; left > 0; left /= 2) {
      for (int r = 0; r < left; ++r) {
        totals[r] =
            zip(totals[r], totals[r + left], false) + zip(totals[r], totals[r + left], true);
      }
    }
    I32 lanes[kLanes];
    for (I32& lane : lanes) lane = totals[0];
    transpose_lanes(lanes);
    I32 total = splat<I32>(1 << (Taps::kBits - 1));
    for (const I32& lane : lanes) total += lane;
    const I16 words = pack(total >> Taps::kBits, I32{});
    const uint32_t pixels = U32(pack_unsigned(words, words))[0];
    for (int r = 0; r < kRows; ++r) rows.out[r][x] = static_cast<uint8_t>(pixels >> (8 * r));
  }
}
#endif

void convolve_across(const Image& in, const Taps& taps, const Image& out, Scratch& memory) {
  const Grouped grouped = regroup(taps, memory);
  const bool close_together = grouped.reach + 2 <= kSpan;
#if FEEDLINE_VECTOR_BYTES > 32
  // Few filters are long enough to fill these vectors.
  if (!close_together) return narrower::convolve_across(in, taps, out, memory);
  using narrower::across_singly;
#endif
  const auto run_grouped = grouped.reach + taps.width > kSpan ? across_grouped<0>
                           : taps.width == 2                  ? across_grouped<1>
                           : taps.width == 4                  ? across_grouped<2>
                           : taps.width == 6                  ? across_grouped<3>
                                                              : across_grouped<0>;
  for (int channel = 0; channel < out.channels; ++channel) {
    for (int y = 0; y < out.height; y += kRows) {
      const Rows rows(in, out, channel, y);
      close_together ? run_grouped(rows, taps, grouped) : across_singly(rows, taps);
    }
  }
}

// kPairs is the number of tap pairs where it is small enough to be worth unrolling, else 0.
template <int kPairs>
FEEDLINE_INLINE void down_row(const Image& in, const Taps& taps, int y, const Image& out) {
  const int16_t *high = &taps.high[static_cast<size_t>(y) * taps.width],
                *low = &taps.low[static_cast<size_t>(y) * taps.width];
  const int used = taps.used[y], pairs = kPairs ? kPairs : divide_up(used, 2);
  const uint8_t* __restrict top = in.row(0, taps.first[y]);
  uint8_t* __restrict to = out.row(0, y);
  for (int channel = 0; channel < out.channels; ++channel) {
    for (int x = 0; x < out.width; x += kBytes) {
      Sums sums[4] = {};
      for (int k = 0; k < 2 * pairs; k += 2) {
        const uint8_t* from = top + channel * in.plane_stride + k * in.row_stride + x;
        // An odd last tap is paired with its own row again, under a weight of zero.
        const U8 upper = loadu<U8>(from);
        const U8 lower = loadu<U8>(k + 1 < used ? from + in.row_stride : from);
        const Factors high_weights = splat_factors(load<int32_t>(high + k));
        const Factors low_weights = splat_factors(load<int32_t>(low + k));
        for (int i = 0; i < 4; ++i)
          sums[i].add(pair_up(upper, lower, i), high_weights, low_weights);
      }
      store_in_row(to + channel * out.plane_stride + x, to_pixels(sums), out.width - x);
    }
  }
}

// The images are copies, which the compiler knows that no store changes.
void convolve_down(const Image in, const Taps& taps, const Image out) {
  for (int y = 0; y < out.height; ++y) {
    if (taps.used[y] <= 2) {
      down_row<1>(in, taps, y, out);
    } else if (taps.used[y] <= 4) {
      down_row<2>(in, taps, y, out);
    } else {
      down_row<0>(in, taps, y, out);
    }
  }
}
