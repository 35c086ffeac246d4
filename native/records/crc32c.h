// The Castagnoli checksum, which guards TFRecord's lengths and contents.
#pragma once

#include "runtime/bytes.h"

namespace feedline::records {

uint32_t crc32c(Bytes bytes);

}  // namespace feedline::records
