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

  // Without `known` marks, or if they do not fit, walks the whole file and notes marks every
  // `stride` steps. So the file has been checked, now or then, wherever the window lies.
  Result decode(const Header& header, const Request& request, const std::optional<Marks>& known,
                int stride);

 private:
  Result decode_baseline(const Header& header, const Request& request,
                         const std::optional<Marks>& known, int stride);
  Result decode_progressive(const Header& header, const Request& request,
                            const std::optional<Marks>& known, int stride);

  Stream stream_;
  Lanes lanes_;
  ProgressiveDecoder progressive_;
  Planes planes_;
  std::vector<Mark> marks_;
  Scratch pixels_;
};

}  // namespace feedline::jpeg
