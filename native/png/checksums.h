// The two checksums of a PNG file, and the byte order in which it stores numbers.
#pragma once

#include "runtime/bytes.h"

namespace feedline::png {

inline uint32_t load_big32(const uint8_t* from) { return __builtin_bswap32(load<uint32_t>(from)); }

uint32_t crc32(Bytes bytes);

// Goes on from the checksum of what came before, which is 1 for nothing.
uint32_t adler32(Bytes bytes, uint32_t before);

}  // namespace feedline::png
