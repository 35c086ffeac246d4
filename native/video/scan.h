// Makes the table of a video stream's packets, from which Python builds the file's index.
#pragma once

#include <optional>
#include <vector>

#include "video/bitstream.h"
#include "video/ffmpeg.h"

namespace feedline::video {

// The order is shared with feedline/_codecs/video/scanning.py.
struct PacketRow {
  int64_t offset;    // of its bytes in the file, or -1 if they do not lie there in one piece
  int64_t position;  // as the demuxer has it
  int64_t size, pts, dts, flags;
  int64_t traits, temporal_layer;
};

struct SideData {
  int64_t packet;
  int type;
  std::vector<uint8_t> bytes;
};

class Scan {
 public:
  // The video starts at `start` of the open file `descriptor`.
  Scan(std::string_view codec, Bytes extradata, int descriptor, int64_t start)
      : bitstream_(codec, extradata), descriptor_(descriptor), start_(start) {}

  void add(Bytes packet, int64_t position, int64_t pts, int64_t dts, int flags);

  // Opens a demuxer for `demux`. These return FFmpeg's status.
  int open(const FFmpeg& ffmpeg, const std::string& url, const Options& options);
  // Reads on for about so many bytes, and adds the packets of one stream.
  int demux(int stream, int64_t bytes);

  std::vector<PacketRow> rows;
  std::vector<SideData> side_data;

 private:
  int64_t locate(Bytes packet, int64_t position);

  Bitstream bitstream_;
  int descriptor_;
  int64_t start_;
  bool all_located_ = true;
  Scratch stored_;
  const FFmpeg* ffmpeg_ = nullptr;
  std::optional<Owned<FormatContext>> demuxer_;
};

}  // namespace feedline::video
