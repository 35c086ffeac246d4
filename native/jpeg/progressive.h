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
  // Finds the scans. The header must outlive the calls below, which need a regular verdict here.
  Verdict open(const Header& header);

  // Fills `planes`. Reads every scan to its end, and notes marks every `stride` rows.
  Verdict walk(int stride, std::vector<Mark>& marks, Planes& planes);

  // Fills `planes`, starting from the marks above them. False if the marks contradict the file; no
  // access is out of bounds even then.
  bool decode_window(const Marks& marks, Planes& planes);

 private:
  Verdict decode_row(int y, Planes& planes);

  const Header* header_ = nullptr;
  bool complete_ = false;  // whether the scans hold every bit of every coefficient
  std::vector<Scan> scans_;
  std::vector<ScanReader> readers_;
  std::vector<uint64_t> nonzero_;
  Scratch blocks_;
};

}  // namespace feedline::jpeg
