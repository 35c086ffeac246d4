// Decodes a progressive file, one row of MCUs at a time.
//
// Every scan keeps its own place in the file, and they take turns on each row. So the coefficients
// of one row are all that is ever held, and they stay in cache. Outside the window only which
// coefficients are zero is noted, which is what later scans need in order to be read.
#pragma once

#include <vector>

#include "jpeg/planes.h"
#include "jpeg/scan_reader.h"

namespace feedline::jpeg {

class ProgressiveDecoder {
 public:
  // Fills `planes` for the request. Every scan is read to its end, wherever the window lies.
  Verdict decode(const Header& header, const Request& request, Planes& planes);

 private:
  Verdict decode_rows(const Header& header, Planes& planes);

  std::vector<Scan> scans_;
  std::vector<ScanReader> readers_;
  std::vector<uint64_t> nonzero_;
  Scratch blocks_;
};

}  // namespace feedline::jpeg
