// OpenCV's resize. Compiled for each path: see simd/simd.h.
//
// Works on bands of output rows. The first pass leaves a band transposed, one vector for each pair
// of columns, so that the second needs no shuffles however far apart its outputs lie.

constexpr int kBand = kBytes / 4, kColumns = kBytes / 2;

FEEDLINE_INLINE void transpose_square(I32* square) {
  I32 parts[kLanes][4];
  for (int part = 0; part < kLanes; ++part) {
    for (int i = 0; i < 4; ++i) parts[part][i] = square[4 * part + i];
    for (int round = 0; round < 2; ++round) riffle(parts[part]);
  }
  for (int i = 0; i < 4; ++i) {
    I32 lanes[kLanes];
    for (int part = 0; part < kLanes; ++part) lanes[part] = parts[part][i];
    transpose_lanes(lanes);
    for (int part = 0; part < kLanes; ++part) square[4 * part + i] = lanes[part];
  }
}

// kPairs is the number of tap pairs where it is small enough to be worth unrolling, else 0.
template <int kPairs>
void band_down(const Image in, int channel, const Taps& taps, int top, I32* band) {
  const int squares = divide_up(in.width, kColumns), pairs = kPairs ? kPairs : taps.width / 2;
  for (int r = 0; r < kBand; ++r) {
    const int y = std::min(top + r, taps.count - 1), last = taps.used[y] - 1;
    const uint8_t* from = in.row(channel, taps.first[y]);
    const int16_t* weights = &taps.high[static_cast<size_t>(y) * taps.width];
    for (int square = 0; square < squares; ++square, from += kColumns) {
      I32 low = splat<I32>(1 << (kFirstShift - 1)), high = low;
      for (int k = 0; k < 2 * pairs; k += 2) {
        // Unused taps read the last row again, under a weight of zero.
        const I16 upper = load_words(from + std::min(k, last) * in.row_stride),
                  lower = load_words(from + std::min(k + 1, last) * in.row_stride);
        const Factors factors = splat_factors(load<int32_t>(weights + k));
        low = add_products(low, pair_up(upper, lower, false), factors);
        high = add_products(high, pair_up(upper, lower, true), factors);
      }
      band[square * kBand + r] = I32(pack(low >> kFirstShift, high >> kFirstShift));
    }
  }
  for (int square = 0; square < squares; ++square) transpose_square(band + square * kBand);
}

template <int kPairs>
void band_across(const I32* band, PairedTaps taps, const Image out, int channel, int top) {
  static constexpr uint8_t kByRow[16] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  const int pairs = kPairs ? kPairs : taps.pairs;
  uint8_t* rows[kBand];
  for (int r = 0; r < kBand; ++r) rows[r] = out.row(channel, std::min(top + r, out.height - 1));
  for (int x = 0; x < out.width; x += 8) {
    I32 halves[2];
    for (I32& half : halves) {
      I32 columns[4];
      for (I32& column : columns) {
        const I32* from = band + *taps.first++;
        I32 sum = splat<I32>(1 << (kSecondShift - 1));
        for (int k = 0; k < pairs; ++k, taps.weights += 2) {
          sum = add_products(sum, I16(from[k]), I16(splat<I32>(load<int32_t>(taps.weights))));
        }
        column = sum >> kSecondShift;
      }
      half = I32(shuffle(pack_quarters(columns), load_in_each_lane<U8>(kByRow)));
    }
    riffle(halves);
#pragma GCC unroll 16
    for (int r = 0; r < kBand; ++r) storeu(rows[r] + x, U64(halves[r / 2 % 2])[r / 4 * 2 + r % 2]);
  }
}

void convolve_both(const Image& in, const Taps& across, const Taps& down, const Image& out,
                   Scratch& memory) {
  const int pairs = across.width / 2 + 1, count = round_up(across.count, 8);
  const size_t vectors = round_up(in.width, kColumns) / 2 + pairs;
  auto* band = reinterpret_cast<I32*>(
      memory.reserve(vectors * kBytes + sizeof(int32_t) * count * (pairs + 1)));
  const PairedTaps paired =
      pair_taps(across, pairs, count, reinterpret_cast<int32_t*>(band + vectors));
  const auto run_down = down.width == 2   ? band_down<1>
                        : down.width == 4 ? band_down<2>
                                          : band_down<0>;
  const auto run_across = pairs == 2   ? band_across<2>
                          : pairs == 3 ? band_across<3>
                                       : band_across<0>;
  for (int channel = 0; channel < out.channels; ++channel) {
    for (int top = 0; top < out.height; top += kBand) {
      run_down(in, channel, down, top, band);
      run_across(band, paired, out, channel, top);
    }
  }
}
