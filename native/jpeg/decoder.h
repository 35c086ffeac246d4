// Decodes a window of a JPEG, bit for bit as libjpeg-turbo's defaults decode the whole.
#pragma once

#include <optional>
#include <vector>

#include "jpeg/lanes.h"
#include "jpeg/planes.h"
#include "jpeg/progressive.h"
#include "jpeg/walk.h"

namespace feedline::jpeg {

// One for each thread: it keeps its memory and tables from image to image.
class Decoder {
 public:
  // Views in it are valid until the next call.
  struct Result {
    Verdict verdict;
    pixels::Image image{};         // if the scan is regular
    std::optional<Marks> noted{};  // if it is regular and was walked
  };

  // Without `known` marks, or if they do not fit, walks the whole scan and notes one every `stride`
  // MCUs. So the scan has been checked, now or then, wherever the window lies. A progressive file
  // has no marks, and is checked whole every time.
  Result decode(const Header& header, const Request& request, const std::optional<Marks>& known,
                int stride);

 private:
  Stream stream_;
  Lanes lanes_;
  ProgressiveDecoder progressive_;
  Planes planes_;
  std::vector<Mark> marks_;
  Scratch pixels_;
};

}  // namespace feedline::jpeg
