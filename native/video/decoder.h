// The loop that feeds packets to libavcodec. PyAV's own would take the GIL several times for each.
#pragma once

#include <span>
#include <vector>

#include "runtime/bytes.h"
#include "video/ffmpeg.h"
#include "video/picture.h"

namespace feedline::video {

struct PacketPlace {
  int64_t offset, size;
  int64_t number;  // which its frame will carry
  int64_t is_key;  // without which some decoders, as PNG's, add it to the frame before
};

// The fields are those of Decoded in feedline/_codecs/video/decoders.py.
struct Decoded {
  std::vector<int64_t> numbers, checksums;
  std::vector<int64_t> damaged;
};

class Decoder {
 public:
  Decoder(const FFmpeg& ffmpeg, const std::string& name, Bytes extradata, const Options& options,
          bool with_checksums);

  bool is_open() const { return is_open_; }

  // Attaches side data to the next packet.
  void announce(int type, Bytes bytes);

  // With `drain`, it also gives the frames that it has held back, and is then ready to start anew.
  Decoded decode(Bytes data, std::span<const PacketPlace> packets, bool drain, Receiver& receiver);

 private:
  void send(const Packet* packet, int64_t number, Receiver& receiver, Decoded& decoded);
  int64_t checksum() const;
  // Returns false if swscale cannot convert the frame.
  bool deliver(int64_t key, Receiver& receiver);

  const FFmpeg& ffmpeg_;
  const bool with_checksums_;
  bool is_open_ = false;
  int64_t last_number_ = 0;
  std::vector<std::pair<int, std::vector<uint8_t>>> announced_;
  Owned<CodecContext> context_;
  Owned<Packet> packet_;
  Owned<Frame> frame_, converted_;
  Owned<Scaler> scaler_;
};

}  // namespace feedline::video
