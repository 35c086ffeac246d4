#include "runtime/allocation.h"

#include <sys/mman.h>

#include <new>

namespace feedline {
namespace {

constexpr std::align_val_t kAlignment{64};
#ifdef FEEDLINE_FUZZING
constexpr size_t kSmallestMapped = SIZE_MAX;  // AddressSanitizer guards only the heap
#else
constexpr size_t kSmallestMapped = 128 << 10;
#endif

}  // namespace

void Release::operator()(uint8_t* data) const {
  if (mapped_bytes) {
    ::munmap(data, mapped_bytes);
  } else {
    ::operator delete(data, kAlignment);
  }
}

Allocation allocate_from_heap(size_t bytes) {
  return Allocation(static_cast<uint8_t*>(::operator new(bytes, kAlignment)));
}

Allocation allocate_lasting(size_t bytes) {
  if (bytes < kSmallestMapped) return allocate_from_heap(bytes);
  void* data = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<uint8_t*>(data), Release{bytes}};
}

}  // namespace feedline
