#include "planes/pick.h"

#include "simd/simd.h"

namespace feedline::planes {
namespace {

namespace portable {
void pick_rows(const Planes<uint8_t> in, const int* columns, const int* rows,
               const Planes<uint8_t> out, Scratch& memory) {
  pick<uint8_t>(in, columns, rows, out, memory);
}
}  // namespace portable

#define FEEDLINE_KERNELS "planes/pick_simd.h"
#include "simd/each_path.h"

}  // namespace

void pick(const Planes<uint8_t>& in, const int* columns, const int* rows,
          const Planes<uint8_t>& out, Scratch& memory) {
  FEEDLINE_SIMD(pick_rows)(in, columns, rows, out, memory);
}

}  // namespace feedline::planes
