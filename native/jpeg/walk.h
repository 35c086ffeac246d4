// Walks a whole scan from its start, to check it and to note its marks.
#pragma once

#include <vector>

#include "jpeg/marks.h"
#include "jpeg/planes.h"
#include "jpeg/stream.h"
#include "jpeg/tables.h"
#include "jpeg/verdict.h"

namespace feedline::jpeg {

// Passes over the coefficients without their values, with the skip tables.
Verdict walk(const Header& header, const Stream& stream, const Tables& tables, int stride,
             std::vector<Mark>& marks);

// The same verdict and marks, and the MCUs that `planes` has room for.
Verdict walk_and_reconstruct(const Header& header, const Stream& stream, const Tables& tables,
                             int stride, std::vector<Mark>& marks, Planes& planes);

}  // namespace feedline::jpeg
