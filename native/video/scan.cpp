#include "video/scan.h"

#include <unistd.h>

#include "runtime/require.h"

namespace feedline::video {

void Scan::add(Bytes packet, int64_t position, int64_t pts, int64_t dts, int flags) {
  const Traits traits = bitstream_.inspect(packet);
  const int64_t offset = all_located_ ? locate(packet, position) : -1;
  all_located_ = offset >= 0;
  rows.push_back(
      {offset, position, std::ssize(packet), pts, dts, flags, traits.flags, traits.temporal_layer});
}

// A demuxer's position is that of the packet's bytes, or of a short header before them.
int64_t Scan::locate(Bytes packet, int64_t position) {
  constexpr size_t kLongestHeader = 64;
  if (position < 0) return -1;
  const size_t reach = packet.size() + kLongestHeader;
  uint8_t* stored = stored_.reserve(reach);
  const ssize_t count = ::pread(descriptor_, stored, reach, start_ + position);
  for (ssize_t header = 0; header + std::ssize(packet) <= count; ++header) {
    if (std::memcmp(stored + header, packet.data(), packet.size()) == 0) return position + header;
  }
  return -1;
}

int Scan::open(const FFmpeg& ffmpeg, const std::string& url, const Options& options) {
  require(ffmpeg.is_known, "FFmpeg has another version");
  ffmpeg_ = &ffmpeg;
  Owned<Dictionary> dictionary(ffmpeg.av_dict_free);
  fill_dictionary(ffmpeg, dictionary, options);
  demuxer_.emplace(ffmpeg.avformat_close_input);
  return checked(
      ffmpeg.avformat_open_input(demuxer_->place(), url.c_str(), nullptr, dictionary.place()));
}

int Scan::demux(int stream, int64_t bytes) {
  constexpr int64_t kCostOfPacket = 1024;
  require(demuxer_ && *demuxer_, "no demuxer is open");
  const FFmpeg& ffmpeg = *ffmpeg_;
  const Owned<Packet> packet(ffmpeg.av_packet_alloc(), ffmpeg.av_packet_free);
  for (; bytes > 0; ffmpeg.av_packet_unref(packet)) {
    if (const int status = checked(ffmpeg.av_read_frame(*demuxer_, packet)); status < 0) {
      demuxer_.reset();
      return status;
    }
    bytes -= packet->size + kCostOfPacket;
    if (packet->stream != stream || packet->size == 0) continue;
    for (const int type : {kPalette, kNewExtradata}) {
      size_t size = 0;
      if (const uint8_t* data = ffmpeg.av_packet_get_side_data(packet, type, &size))
        side_data.push_back({std::ssize(rows), type, {data, data + size}});
    }
    add({packet->data, static_cast<size_t>(packet->size)}, packet->position, packet->pts,
        packet->dts, packet->flags);
  }
  return 0;
}

}  // namespace feedline::video
