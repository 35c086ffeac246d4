// Byte spans, unaligned loads and reusable memory.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <span>

#include "runtime/allocation.h"

namespace feedline {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::span<const uint8_t>;

template <class T>
inline T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline int load_big16(const uint8_t* from) { return from[0] << 8 | from[1]; }

inline uint64_t load_big64(const uint8_t* from) { return __builtin_bswap64(load<uint64_t>(from)); }

template <class T>
constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

// Uninitialised memory that only grows, so that a thread's samples allocate nothing once it is
// warm.
class Scratch {
 public:
  // Earlier contents do not survive growth.
  uint8_t* reserve(size_t bytes) {
    if (bytes > capacity_) {
      const size_t capacity = round_up(bytes + bytes / 4, kAlignment);
      data_.reset();
      capacity_ = 0;
      data_ = allocate_lasting(capacity);
      capacity_ = capacity;
    }
    return data_.get();
  }

  uint8_t* data() const { return data_.get(); }
  bool holds(const uint8_t* byte) const {
    return reinterpret_cast<uintptr_t>(byte) - reinterpret_cast<uintptr_t>(data()) < capacity_;
  }

 private:
  static constexpr size_t kAlignment = 64;

  Allocation data_;
  size_t capacity_ = 0;
};

}  // namespace feedline
