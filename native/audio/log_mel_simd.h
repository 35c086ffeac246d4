// The log-mel spectrogram, with a frame in each element of a vector. Compiled for each path, the
// portable one too: see simd/simd.h.

constexpr int kFrames = sizeof(F32) / sizeof(float);

struct alignas(sizeof(F32)) Complex {
  F32 re, im;
};

FEEDLINE_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
FEEDLINE_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
FEEDLINE_INLINE Complex operator*(Complex a, float b) { return {a.re * b, a.im * b}; }
FEEDLINE_INLINE Complex operator*(Complex a, LogMel::Turn b) {
  return {a.re * b.real() - a.im * b.imag(), a.re * b.imag() + a.im * b.real()};
}
FEEDLINE_INLINE Complex times_minus_i(Complex a) { return {a.im, -a.re}; }

// samples[i] gets sample i of each frame.
void load_frames(const float* const (&starts)[kFrames], int count, F32* samples) {
  int at = 0;
#ifdef FEEDLINE_VECTOR_BYTES
  for (; at + 4 <= count; at += 4) {
    F32 rows[4];
    for (int row = 0; row < 4; ++row) {
      const float* lanes[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = starts[4 * lane + row];
      rows[row] = load_lanes<F32, float>(lanes, at);
    }
    riffle(rows);
    riffle(rows);
    for (int row = 0; row < 4; ++row) samples[at + row] = rows[row];
  }
#endif
  for (; at < count; ++at) {
    for (int frame = 0; frame < kFrames; ++frame) samples[at][frame] = starts[frame][at];
  }
}

void apply_window(const LogMel& mel, F32* samples) {
  const int count = static_cast<int>(mel.window.size());
  if (mel.removes_mean) {
    F32 sum{};
    for (int at = 0; at < count; ++at) sum += samples[at];
    const F32 mean = sum / static_cast<float>(count);
    for (int at = 0; at < count; ++at) samples[at] -= mean;
  }
  if (const float share = mel.preemphasis; share != 0) {
    for (int at = count - 1; at >= 0; --at) samples[at] -= samples[at ? at - 1 : 0] * share;
  }
  for (int at = 0; at < count; ++at) samples[at] *= mel.window[at];
  for (int at = count; at < 2 * mel.half; ++at) samples[at] = F32{};
}

// The DFT of an odd number of points. Points p and radix - p share their multiplications.
FEEDLINE_INLINE void odd_dft(int radix, const LogMel::Turn* turns, int turn_step, Complex* points,
                             int step, Complex* pairs) {
  const Complex first = points[0];
  for (int p = 1; p <= radix / 2; ++p) {
    pairs[p] = points[p * step] + points[(radix - p) * step];
    pairs[radix - p] = points[p * step] - points[(radix - p) * step];
    points[0] = points[0] + pairs[p];
  }
  for (int k = 1; k <= radix / 2; ++k) {
    Complex even = first, odd{};
    for (int p = 1; p <= radix / 2; ++p) {
      const LogMel::Turn turn = turns[p * k % radix * turn_step];
      even = even + pairs[p] * turn.real();
      odd = odd + pairs[radix - p] * turn.imag();
    }
    points[k * step] = even - times_minus_i(odd);
    points[(radix - k) * step] = even + times_minus_i(odd);
  }
}

// One pass of decimation in frequency, on blocks of `size` points.
FEEDLINE_INLINE void fft_pass(const LogMel& mel, int radix, int size, Complex* points,
                              Complex* spare) {
  const int step = size / radix, half = mel.half;
  const LogMel::Turn* turns = mel.turns.data();
  for (int start = 0; start < half; start += size) {
    for (int at = 0; at < step; ++at) {
      Complex* x = points + start + at;
      if (radix == 4) {
        const Complex a = x[0] + x[2 * step], b = x[0] - x[2 * step];
        const Complex c = x[step] + x[3 * step], d = times_minus_i(x[step] - x[3 * step]);
        x[0] = a + c, x[step] = b + d, x[2 * step] = a - c, x[3 * step] = b - d;
      } else if (radix == 2) {
        const Complex a = x[0], b = x[step];
        x[0] = a + b, x[step] = a - b;
      } else {
        odd_dft(radix, turns, 2 * half / radix, x, step, spare);
      }
      for (int k = 1; at && k < radix; ++k) {
        x[k * step] = x[k * step] * turns[k * at * (2 * half / size)];
      }
    }
  }
}

void fft(const LogMel& mel, Complex* points, Complex* spare) {
  int size = mel.half;
  for (const int radix : mel.radices) {
    // A constant radix lets the compiler unroll the pass.
    if (radix == 4) {
      fft_pass(mel, 4, size, points, spare);
    } else if (radix == 5) {
      fft_pass(mel, 5, size, points, spare);
    } else {
      fft_pass(mel, radix, size, points, spare);
    }
    size /= radix;
  }
}

// The power in each bin, from the FFT whose real and imaginary inputs were even and odd samples.
void measure_power(const LogMel& mel, const Complex* points, F32* power) {
  const int half = mel.half;
  for (int k = 0; k <= half / 2; ++k) {
    const Complex a = points[mel.places[k]], b = points[mel.places[k ? half - k : 0]];
    const Complex even{a.re + b.re, a.im - b.im};
    const Complex odd = Complex{a.im + b.im, b.re - a.re} * mel.turns[k];
    const Complex low = even + odd, high = even - odd;
    power[k] = (low.re * low.re + low.im * low.im) * 0.25f;
    power[half - k] = (high.re * high.re + high.im * high.im) * 0.25f;
  }
}

// For positive normal numbers. With x = m 2^e and s = (m - 1) / (m + 1), it is e ln 2 + 2 atanh s.
FEEDLINE_INLINE F32 logarithm(F32 x) {
  constexpr int kRootOfHalf = 0x3F3504F3, kFractionBits = 23;
  const I32 exponent = (I32(x) - kRootOfHalf) >> kFractionBits;
  const F32 m = F32(I32(x) - exponent * (1 << kFractionBits));
  const F32 s = (m - 1.0f) / (m + 1.0f), z = s * s;
  const F32 series = 2.0f + z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
  return __builtin_convertvector(exponent, F32) * std::numbers::ln2_v<float> + s * series;
}

void log_mel(const LogMel& mel, const float* wave, size_t frames, float* out) {
  const auto memory = std::make_unique_for_overwrite<Complex[]>(2 * mel.half + 1);
  Complex *points = memory.get(), *spare = points + mel.half;
  F32 *samples = &points->re, *power = &spare->re;
  for (size_t first = 0; first < frames; first += kFrames) {
    const float* starts[kFrames];
    for (int i = 0; i < kFrames; ++i) starts[i] = wave + std::min(first + i, frames - 1) * mel.hop;
    load_frames(starts, static_cast<int>(mel.window.size()), samples);
    apply_window(mel, samples);
    fft(mel, points, spare);
    measure_power(mel, points, power);
    float* row = out + first;
    for (const auto& [bin, weights] : mel.bands) {
      F32 sum{};
      for (size_t i = 0; i < weights.size(); ++i) sum += power[bin + i] * weights[i];
      const F32 result = logarithm(sum > mel.floor ? sum : mel.floor - F32{});
      if (first + kFrames <= frames) {
        std::memcpy(row, &result, sizeof result);
      } else {
        std::memcpy(row, &result, (frames - first) * sizeof(float));
      }
      row += frames;
    }
  }
}
