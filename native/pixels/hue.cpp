#include "pixels/hue.h"

#include <cmath>

#include "pixels/colors.h"
#include "pixels/vectorized.h"
#include "simd/simd.h"

namespace feedline::pixels {
namespace {

struct Rgb {
  int red, green, blue;
};

// `yes` if `condition` holds, without a branch.
FEEDLINE_INLINE int pick(bool condition, int yes, int no) { return no ^ ((yes ^ no) & -condition); }

// A colour's place on the hexagon: (corner + (rising - falling) / chroma) sixths of a turn.
struct Hexagon {
  FEEDLINE_INLINE explicit Hexagon(Rgb c)
      : high(larger(c.red, larger(c.green, c.blue))),
        low(smaller(c.red, smaller(c.green, c.blue))),
        chroma(high - low),
        corner(pick(c.red == high, 0, pick(c.green == high, 2, 4))),
        rising(pick(c.red == high, c.green, pick(c.green == high, c.blue, c.red))),
        falling(pick(c.red == high, c.blue, pick(c.green == high, c.red, c.green))) {}

  // 1 just before red, where the place is negative.
  FEEDLINE_INLINE int wraps() const {
    return static_cast<unsigned>((corner - 1) & (rising - falling)) >> 31;
  }
  // From 0 to 6.
  FEEDLINE_INLINE float sixths() const {
    return corner + 6 * wraps() + static_cast<float>(rising - falling) / larger(chroma, 1);
  }

  int high, low, chroma, corner, rising, falling;
};

// Sector 6 is sector 0.
FEEDLINE_INLINE Rgb in_sector(int sector, int high, int middle, int low) {
  const auto channel = [&](int middle_in, int low_in) __attribute__((always_inline)) {
    // GCC turns two comparisons into a bit test here, which it then cannot vectorise.
    return pick((sector - middle_in) * (sector - middle_in - 3) == 0, middle,
                pick((sector == low_in) | (sector == low_in + 1), low, high));
  };
  sector = pick(sector == 6, 0, sector);
  return {channel(1, 2), channel(0, 4), channel(2, 0)};
}

FEEDLINE_INLINE Rgb from_sixths(float sixths, float high, float low) {
  const int sector = static_cast<int>(sixths), odd = sector & 1;
  const float towards_high = std::abs(odd - (sixths - sector));
  return in_sector(sector, to_pixel(high + 0.5f),
                   to_pixel(low + (high - low) * towards_high + 0.5f), to_pixel(low + 0.5f));
}

// Each operation has the precision that it has in Pillow, whose truncations depend on it.
FEEDLINE_INLINE Rgb in_byte_hsv(Rgb color, const Hue& step) {
  const Hexagon at(color);
  const int chroma = larger(at.chroma, 1);
  const float sixths = static_cast<float>(static_cast<double>(at.corner) +
                                          static_cast<float>(at.high - at.falling) / chroma -
                                          static_cast<float>(at.high - at.rising) / chroma);
  const float turns = static_cast<float>(sixths * (1.0 / 6) + at.wraps());
  const int hue = (static_cast<int>(turns * 255.0) + static_cast<int>(step.hue)) & 255;
  const int saturation =
      static_cast<int>(static_cast<float>(at.chroma) / larger(at.high, 1) * 255.0);

  const int sector = (6 * hue + 1) * 257 >> 16, past = 6 * hue - 255 * sector;
  const int drop = at.high * saturation, share = pick(sector & 1, past, 255 - past);
  const int middle = at.high - static_cast<int>((drop * share + 32512) / 65025.0f);
  return in_sector(sector, at.high, middle, at.high - ((drop + 128) * 257 >> 16));
}

FEEDLINE_INLINE Rgb in_byte_hls(Rgb color, const Hue& step) {
  const auto shifted = [](float value, float amount, int most) __attribute__((always_inline)) {
    return clamped(static_cast<int>(value + 0.5f) + static_cast<int>(amount), 0, most);
  };
  const Hexagon at(color);
  const int sum = at.high + at.low;
  const int hue = shifted(at.sixths() * 30, step.hue, 180);
  const int lightness = shifted((sum - (sum & 1 & ~(sum >> 1))) * 0.5f, step.lightness, 255);
  const int saturation =
      shifted(255.0f * at.chroma / larger(smaller(sum, 510 - sum), 1), step.saturation, 255);
  const float reach = smaller(lightness, 255 - lightness) * saturation / 255.0f;
  return from_sixths(hue / 30.0f, lightness + reach, lightness - reach);
}

FEEDLINE_INLINE Rgb in_float_hsv(Rgb color, const Hue& step) {
  const Hexagon at(color);
  // Floats without a sign compare as their bits do.
  const float gain = std::bit_cast<float>(smaller(std::bit_cast<int>(1 + step.lightness),
                                                  std::bit_cast<int>(255.0f / larger(at.high, 1))));
  const float turned = at.sixths() + step.hue, high = at.high * gain;
  const float low = (at.high - at.chroma * step.saturation) * gain;
  return from_sixths(turned - static_cast<int>(turned) / 6 * 6, high, (low + std::abs(low)) / 2);
}

template <auto kChange>
FEEDLINE_INLINE void change_row(const uint8_t* in, ptrdiff_t plane, Hue step, int width,
                                uint8_t* __restrict red, uint8_t* __restrict green,
                                uint8_t* __restrict blue) {
  for (int x = 0; x < whole_vectors(width); ++x) {
    const Rgb changed = kChange({in[x], in[plane + x], in[2 * plane + x]}, step);
    red[x] = static_cast<uint8_t>(changed.red);
    green[x] = static_cast<uint8_t>(changed.green);
    blue[x] = static_cast<uint8_t>(changed.blue);
  }
}

template <auto kChange>
void vectorized_row(const uint8_t* in, ptrdiff_t plane, Hue step, int width, uint8_t* red,
                    uint8_t* green, uint8_t* blue) {
  vectorized<change_row<kChange>>(in, plane, step, width, red, green, blue);
}

namespace portable {
void turn_byte_hsv_row(const uint8_t* in, ptrdiff_t plane, Hue step, int width, uint8_t* red,
                       uint8_t* green, uint8_t* blue) {
  change_row<in_byte_hsv>(in, plane, step, width, red, green, blue);
}
}  // namespace portable

#define FEEDLINE_KERNELS "pixels/hue_simd.h"
#include "simd/each_path.h"

template <class ChangeRow>
void change(ChangeRow change_one, const Hue& step, const Image& in, const Image& out) {
  for (int y = 0; y < in.height; ++y) {
    change_one(in.row(0, y), in.plane_stride, step, in.width, out.row(0, y), out.row(1, y),
               out.row(2, y));
  }
}

}  // namespace

Image shift_hue(const Hue& step, const Image& in, Scratch& memory) {
  if (color_channels(in) == 1) return in;
  const Image out = recolored(in, memory);
  if (step.space == HueSpace::kByteHsv) {
    change(FEEDLINE_SIMD(turn_byte_hsv_row), step, in, out);
  } else if (step.space == HueSpace::kByteHls) {
    change(vectorized_row<in_byte_hls>, step, in, out);
  } else {
    const float sixths = step.hue / 60 - 6 * std::floor(step.hue / 360);
    change(vectorized_row<in_float_hsv>,
           {step.space, sixths, std::max(step.saturation, 0.0f), std::max(step.lightness, -1.0f)},
           in, out);
  }
  return out;
}

}  // namespace feedline::pixels
