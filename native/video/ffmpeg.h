// The part of FFmpeg 8's binary interface that the native loops use.
//
// The functions are those of the libraries that PyAV has loaded, so nothing is linked and no header
// is needed. FFmpeg keeps its structures as they are within a major version. With another version,
// `is_known` is false and Python runs the same loops through PyAV.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace feedline::video {

// The leading members of AVPacket.
struct Packet {
  static constexpr int kKey = 1, kCorrupt = 2, kDiscard = 4;

  void* buffer;
  int64_t pts, dts;
  uint8_t* data;
  int size, stream, flags;
  void* side_data;
  int side_data_count;
  int64_t duration, position;
};

// The leading members of AVFrame.
struct Frame {
  static constexpr int kCorrupt = 1, kInterlaced = 8;

  uint8_t* data[8];
  int strides[8];
  uint8_t** extended_data;
  int width, height, samples, format;
  int picture_type, aspect_ratio[2];
  int64_t pts;
  uint8_t unused[132];
  int flags, color_range, color_primaries, color_transfer, color_matrix, chroma_location;
  int64_t best_effort_timestamp;
  void* metadata;
  int decode_error_flags;
};
static_assert(sizeof(void*) != 8 || offsetof(Frame, decode_error_flags) == 320);

// The leading members of AVCodecParameters.
struct CodecParameters {
  int type, id;
  uint32_t tag;
  uint8_t* extradata;
  int extradata_size;
};

struct Codec;
struct CodecContext;
struct Dictionary;
struct FormatContext;
struct Scaler;

inline constexpr int kEndOfFile = -0x20464f45;
inline constexpr int kInputPadding = 64;
// AVPacketSideDataType.
inline constexpr int kPalette = 0, kNewExtradata = 1;

using Options = std::map<std::string, std::string>;

#define FEEDLINE_FFMPEG_FUNCTIONS(F)                                               \
  F(unsigned, avcodec_version, ())                                                 \
  F(unsigned, avformat_version, ())                                                \
  F(unsigned, avutil_version, ())                                                  \
  F(void*, av_mallocz, (size_t))                                                   \
  F(int, av_dict_set, (Dictionary**, const char*, const char*, int))               \
  F(void, av_dict_free, (Dictionary**))                                            \
  F(int, av_opt_set, (void*, const char*, const char*, int))                       \
  F(int, av_image_fill_linesizes, (int*, int, int))                                \
  F(int, av_image_fill_plane_sizes, (size_t*, int, int, const ptrdiff_t*))         \
  F(Frame*, av_frame_alloc, ())                                                    \
  F(int, av_frame_copy_props, (Frame*, const Frame*))                              \
  F(int, av_frame_get_buffer, (Frame*, int))                                       \
  F(void, av_frame_unref, (Frame*))                                                \
  F(void, av_frame_free, (Frame**))                                                \
  F(Packet*, av_packet_alloc, ())                                                  \
  F(int, av_new_packet, (Packet*, int))                                            \
  F(uint8_t*, av_packet_new_side_data, (Packet*, int, size_t))                     \
  F(uint8_t*, av_packet_get_side_data, (const Packet*, int, size_t*))              \
  F(void, av_packet_unref, (Packet*))                                              \
  F(void, av_packet_free, (Packet**))                                              \
  F(const Codec*, avcodec_find_decoder_by_name, (const char*))                     \
  F(CodecContext*, avcodec_alloc_context3, (const Codec*))                         \
  F(CodecParameters*, avcodec_parameters_alloc, ())                                \
  F(int, avcodec_parameters_from_context, (CodecParameters*, CodecContext*))       \
  F(int, avcodec_parameters_to_context, (CodecContext*, const CodecParameters*))   \
  F(void, avcodec_parameters_free, (CodecParameters**))                            \
  F(int, avcodec_open2, (CodecContext*, const Codec*, Dictionary**))               \
  F(int, avcodec_send_packet, (CodecContext*, const Packet*))                      \
  F(int, avcodec_receive_frame, (CodecContext*, Frame*))                           \
  F(void, avcodec_flush_buffers, (CodecContext*))                                  \
  F(void, avcodec_free_context, (CodecContext**))                                  \
  F(int, avformat_open_input, (FormatContext**, const char*, void*, Dictionary**)) \
  F(int, av_read_frame, (FormatContext*, Packet*))                                 \
  F(void, avformat_close_input, (FormatContext**))                                 \
  F(Scaler*, sws_alloc_context, ())                                                \
  F(int, sws_scale_frame, (Scaler*, Frame*, const Frame*))                         \
  F(void, sws_free_context, (Scaler**))

struct FFmpeg {
  // `find` gives a function's address, or 0.
  explicit FFmpeg(const std::function<uintptr_t(const char*)>& find);

  bool is_known = true;
#define FEEDLINE_DECLARE(result, name, parameters) result(*name) parameters;
  FEEDLINE_FFMPEG_FUNCTIONS(FEEDLINE_DECLARE)
#undef FEEDLINE_DECLARE
};

// Something that FFmpeg has allocated, with the function that frees it.
template <class T>
class Owned {
 public:
  explicit Owned(void (*free)(T**)) : free_(free) {}
  Owned(T* allocated, void (*free)(T**)) : value_(allocated), free_(free) {
    if (!allocated) throw std::bad_alloc();
  }
  Owned(const Owned&) = delete;
  ~Owned() { free_(&value_); }

  operator T*() const { return value_; }
  T* operator->() const { return value_; }
  T** place() { return &value_; }

 private:
  T* value_ = nullptr;
  void (*free_)(T**);
};

// Passes on FFmpeg's status, but throws if it says that memory has run out.
int checked(int status);

void fill_dictionary(const FFmpeg& ffmpeg, Owned<Dictionary>& dictionary, const Options& options);

}  // namespace feedline::video
