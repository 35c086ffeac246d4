// Decodes a window of a baseline JPEG, bit for bit as libjpeg-turbo's defaults decode the whole.
#pragma once

#include <vector>

#include "jpeg/lanes.h"
#include "jpeg/planes.h"
#include "jpeg/walk.h"

namespace feedline::jpeg {

// One for each thread: it keeps its memory and tables from image to image.
class Decoder {
 public:
  struct Result {
    Verdict verdict;
    pixels::Image image{};  // if the scan is regular; valid until the next call
  };

  // `window` lies within the stored picture. The whole scan is checked wherever it lies.
  Result decode(const Header& header, const pixels::Rect& window, int channels);

 private:
  Stream stream_;
  Lanes lanes_;
  Planes planes_;
  std::vector<Mark> marks_;
  Scratch pixels_;
};

}  // namespace feedline::jpeg
