#include "video/decoder.h"

#include <algorithm>
#include <cerrno>

#include "marks/digest.h"
#include "runtime/require.h"

namespace feedline::video {
namespace {

const Codec* codec_named(const FFmpeg& ffmpeg, const std::string& name) {
  require(ffmpeg.is_known, "FFmpeg has another version");
  return ffmpeg.avcodec_find_decoder_by_name(name.c_str());
}

// Through AVCodecParameters, so that the layout of AVCodecContext need not be known.
void set_extradata(const FFmpeg& ffmpeg, CodecContext* context, Bytes extradata) {
  const Owned<CodecParameters> parameters(ffmpeg.avcodec_parameters_alloc(),
                                          ffmpeg.avcodec_parameters_free);
  checked(ffmpeg.avcodec_parameters_from_context(parameters, context));
  parameters->extradata =
      static_cast<uint8_t*>(ffmpeg.av_mallocz(extradata.size() + kInputPadding));
  if (!parameters->extradata) throw std::bad_alloc();
  std::ranges::copy(extradata, parameters->extradata);
  parameters->extradata_size = static_cast<int>(extradata.size());
  checked(ffmpeg.avcodec_parameters_to_context(context, parameters));
}

}  // namespace

Decoder::Decoder(const FFmpeg& ffmpeg, const std::string& name, Bytes extradata,
                 const Options& options, bool with_checksums)
    : ffmpeg_(ffmpeg),
      with_checksums_(with_checksums),
      context_(ffmpeg.avcodec_alloc_context3(codec_named(ffmpeg, name)),
               ffmpeg.avcodec_free_context),
      packet_(ffmpeg.av_packet_alloc(), ffmpeg.av_packet_free),
      frame_(ffmpeg.av_frame_alloc(), ffmpeg.av_frame_free),
      converted_(ffmpeg.av_frame_alloc(), ffmpeg.av_frame_free),
      scaler_(ffmpeg.sws_alloc_context(), ffmpeg.sws_free_context) {
  if (!extradata.empty()) set_extradata(ffmpeg, context_, extradata);
  Owned<Dictionary> dictionary(ffmpeg.av_dict_free);
  fill_dictionary(ffmpeg, dictionary, options);
  is_open_ = checked(ffmpeg.avcodec_open2(context_, nullptr, dictionary.place())) >= 0;
  ffmpeg.av_opt_set(scaler_, "sws_flags", "bilinear", 0);
  ffmpeg.av_opt_set(scaler_, "threads", "1", 0);
}

void Decoder::announce(int type, Bytes bytes) {
  announced_.emplace_back(type, std::vector(bytes.begin(), bytes.end()));
}

Decoded Decoder::decode(Bytes data, std::span<const PacketPlace> packets, bool drain,
                        Receiver& receiver) {
  require(is_open_, "the decoder is not open");
  Decoded decoded;
  for (const auto& [offset, size, number, is_key] : packets) {
    require(offset >= 0 && size > 0 && size <= std::ssize(data) - offset &&
                size < INT32_MAX - kInputPadding,
            "a packet lies outside its bytes");
    ffmpeg_.av_packet_unref(packet_);
    checked(ffmpeg_.av_new_packet(packet_, static_cast<int>(size)));
    std::memcpy(packet_->data, &data[offset], size);
    packet_->pts = last_number_ = number;
    packet_->flags = is_key ? Packet::kKey : 0;
    for (const auto& [type, bytes] : announced_) {
      uint8_t* place = ffmpeg_.av_packet_new_side_data(packet_, type, bytes.size());
      if (!place) throw std::bad_alloc();
      std::ranges::copy(bytes, place);
    }
    announced_.clear();
    send(packet_, number, receiver, decoded);
  }
  if (drain) {
    send(nullptr, last_number_, receiver, decoded);
    ffmpeg_.avcodec_flush_buffers(context_);
  }
  return decoded;
}

void Decoder::send(const Packet* packet, int64_t number, Receiver& receiver, Decoded& decoded) {
  int status = checked(ffmpeg_.avcodec_send_packet(context_, packet));
  while (status >= 0 && (status = checked(ffmpeg_.avcodec_receive_frame(context_, frame_))) >= 0) {
    const int64_t own = frame_->pts >= 0 && frame_->pts <= number ? frame_->pts : number;
    decoded.numbers.push_back(own);
    if (with_checksums_) decoded.checksums.push_back(checksum());
    const int64_t key = with_checksums_ ? decoded.checksums.back() : own;
    const bool is_damaged = frame_->decode_error_flags || frame_->flags & Frame::kCorrupt;
    if ((receiver.wants(key) && !deliver(key, receiver)) || is_damaged)
      decoded.damaged.push_back(own);
    ffmpeg_.av_frame_unref(frame_);
  }
  if (status != -EAGAIN && status != kEndOfFile) decoded.damaged.push_back(number);
}

int64_t Decoder::checksum() const {
  int row_bytes[4] = {};
  size_t sizes[4] = {};
  ffmpeg_.av_image_fill_linesizes(row_bytes, frame_->format, frame_->width);
  const ptrdiff_t strides[4] = {row_bytes[0], row_bytes[1], row_bytes[2], row_bytes[3]};
  ffmpeg_.av_image_fill_plane_sizes(sizes, frame_->format, frame_->height, strides);
  uint64_t sum = frame_->color_matrix << 8 | frame_->color_range;
  for (int plane = 0; plane < 4 && sizes[plane]; ++plane) {
    const size_t length = row_bytes[plane] ? row_bytes[plane] : sizes[plane];  // or a palette
    for (ptrdiff_t y = 0; y * length < sizes[plane]; ++y)
      sum = marks::digest({frame_->data[plane] + y * frame_->strides[plane], length}, sum).first;
  }
  return static_cast<int64_t>(sum);
}

bool Decoder::deliver(int64_t key, Receiver& receiver) {
  constexpr int kRgb24 = 2, kUnspecified = 2;
  Frame& frame = *frame_;
  const FrameForm form{frame.format,      frame.width,
                       frame.height,      frame.color_matrix,
                       frame.color_range, (frame.flags & Frame::kInterlaced) != 0};
  if (auto planes = plain_yuv(form, receiver.width, receiver.height)) {
    std::copy_n(frame.data, 3, planes->data);
    std::copy_n(frame.strides, 3, planes->strides);
    receiver.take(key, *planes);
    return true;
  }
  // As PyAV does: the transfer function and the primaries stay what they are.
  frame.color_primaries = frame.color_transfer = kUnspecified;
  ffmpeg_.av_frame_unref(converted_);
  checked(ffmpeg_.av_frame_copy_props(converted_, frame_));
  converted_->format = kRgb24;
  converted_->width = receiver.width;
  converted_->height = receiver.height;
  if (checked(ffmpeg_.av_frame_get_buffer(converted_, 0)) < 0 ||
      checked(ffmpeg_.sws_scale_frame(scaler_, converted_, frame_)) < 0)
    return false;
  receiver.take(key, PackedRgb{converted_->data[0], converted_->strides[0]});
  return true;
}

}  // namespace feedline::video
