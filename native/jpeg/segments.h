// Decodes the MCUs under a window, starting from the marks before them.
#pragma once

#include "jpeg/lanes.h"
#include "jpeg/marks.h"
#include "jpeg/planes.h"
#include "jpeg/stream.h"

namespace feedline::jpeg {

// Fills `planes`. `marks` fit the header. False if they contradict the stream; no access is out of
// bounds even then.
bool decode_segments(const Header& header, const Stream& stream, const Marks& marks, Lanes& lanes,
                     Planes& planes);

}  // namespace feedline::jpeg
