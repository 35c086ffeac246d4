// Conversions between float32 and the stored types. They have no branch, so that loops vectorise.
#pragma once

#include <type_traits>

#include "pixels/store.h"

namespace feedline::pixels {

template <DataType kType>
using Stored = std::conditional_t<kType == DataType::kFloat32, float,
                                  std::conditional_t<kType == DataType::kUint8, uint8_t, uint16_t>>;

FEEDLINE_INLINE uint32_t shift_rounding_to_even(uint32_t value, int shift) {
  return (value + (1u << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

FEEDLINE_INLINE uint16_t to_float16(float value) {
  constexpr uint32_t kSmallestNormal = 0x38800000, kInfinity = 0x7c00;
  const uint32_t bits = std::bit_cast<uint32_t>(value), magnitude = bits & 0x7fffffff;
  const uint32_t normal = shift_rounding_to_even(magnitude - ((127 - 15) << 23), 13);
  // Adding one half leaves the value, rounded to float16's smallest step, in the lowest bits.
  const uint32_t small = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) -
                         std::bit_cast<uint32_t>(0.5f);
  const uint32_t is_small = -static_cast<uint32_t>(magnitude < kSmallestNormal);
  const uint32_t rounded = (small & is_small) | (normal & ~is_small);
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | (rounded < kInfinity ? rounded : kInfinity));
}

// To the nearest value. For uint8, `value` must be from 0 to 255.
template <DataType kType>
FEEDLINE_INLINE Stored<kType> narrow(float value) {
  if constexpr (kType == DataType::kUint8) {
    return static_cast<uint8_t>(static_cast<int>(value + 0.5f));
  } else if constexpr (kType == DataType::kFloat16) {
    return to_float16(value);
  } else if constexpr (kType == DataType::kBfloat16) {
    return static_cast<uint16_t>(shift_rounding_to_even(std::bit_cast<uint32_t>(value), 16));
  } else {
    return value;
  }
}

// Exact for finite values.
template <DataType kType>
FEEDLINE_INLINE float widen(Stored<kType> value) {
  if constexpr (kType == DataType::kFloat16) {
    const uint32_t bits = (value & 0x8000u) << 16 | (value & 0x7fffu) << 13;
    return std::bit_cast<float>(bits) * 0x1p112f;  // the difference between the exponents' biases
  } else if constexpr (kType == DataType::kBfloat16) {
    return std::bit_cast<float>(uint32_t{value} << 16);
  } else {
    return value;
  }
}

}  // namespace feedline::pixels
