#include "video/ffmpeg.h"

#include <cerrno>

namespace feedline::video {

FFmpeg::FFmpeg(const std::function<uintptr_t(const char*)>& find) {
#define FEEDLINE_FIND(result, name, parameters)         \
  name = reinterpret_cast<decltype(name)>(find(#name)); \
  is_known &= name != nullptr;
  FEEDLINE_FFMPEG_FUNCTIONS(FEEDLINE_FIND)
#undef FEEDLINE_FIND
  is_known = is_known && sizeof(void*) == 8 && avcodec_version() >> 16 == 62 &&
             avformat_version() >> 16 == 62 && avutil_version() >> 16 == 60;
}

int checked(int status) {
  if (status == -ENOMEM) throw std::bad_alloc();
  return status;
}

void fill_dictionary(const FFmpeg& ffmpeg, Owned<Dictionary>& dictionary, const Options& options) {
  for (const auto& [name, value] : options)
    checked(ffmpeg.av_dict_set(dictionary.place(), name.c_str(), value.c_str(), 0));
}

}  // namespace feedline::video
