// Walks a whole scan from its start, to check it and to note its marks.
#pragma once

#include <vector>

#include "jpeg/marks.h"
#include "jpeg/planes.h"
#include "jpeg/stream.h"
#include "jpeg/tables.h"
#include "jpeg/verdict.h"

namespace feedline::jpeg {

// Reconstructs the MCUs that `planes` has room for, if there are planes, and passes over the others
// without their values. The verdict and the marks are the same either way.
Verdict walk(const Header& header, const Stream& stream, Tables& tables, int stride,
             std::vector<Mark>& marks, Planes* planes);

}  // namespace feedline::jpeg
