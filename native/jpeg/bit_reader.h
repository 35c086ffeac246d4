// Reads a Stream's bits in order.
#pragma once

#include "runtime/bytes.h"
#include "runtime/cpu.h"

namespace feedline::jpeg {

// The address of each refill is known one refill early, so the load is off the critical path.
class BitReader {
 public:
  static constexpr size_t kRefilled = 56;

  BitReader() = default;
  FEEDLINE_INLINE BitReader(const uint8_t* data, size_t bit) : data_(data), next_(data + bit / 8) {
    refill();
    consume(bit % 8);
  }

  // Leaves at least kRefilled bits in the window.
  FEEDLINE_INLINE void refill() {
    window_ |= load_big64(next_) >> count_;
    next_ += (63 - count_) >> 3;
    count_ |= kRefilled;
  }
  FEEDLINE_INLINE void consume(size_t bits) {
    window_ <<= bits;
    count_ -= bits;
  }
  // Consumes bits that are in the window, and returns them as a number.
  FEEDLINE_INLINE uint64_t take(size_t bits) {
    const uint64_t taken = window_ >> 1 >> (63 - bits);
    consume(bits);
    return taken;
  }
  FEEDLINE_INLINE uint64_t window() const { return window_; }
  FEEDLINE_INLINE size_t position() const { return 8 * (next_ - data_) - count_; }

 private:
  const uint8_t *data_ = nullptr, *next_ = nullptr;
  uint64_t window_ = 0;
  size_t count_ = 0;
};

}  // namespace feedline::jpeg
