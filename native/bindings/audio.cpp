#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <sys/mman.h>

#include "audio/log_mel.h"
#include "audio/messages.h"
#include "audio/mp3_frames.h"
#include "audio/samples.h"
#include "bindings/bindings.h"
#include "runtime/require.h"

namespace feedline::bindings {
namespace {

using audio::LogMel;

bool unpack_samples(Array<const uint8_t> in, int type, size_t channels, Array<float, 2> out,
                    size_t at) {
  require(type >= 0 && type <= static_cast<int>(audio::SampleType::kFloat64) && channels,
          "samples have no such form");
  const auto own = static_cast<audio::SampleType>(type);
  const size_t frames = in.size() / audio::bytes_of(own) / channels, rows = out.shape(0);
  require((rows == 1 || rows == channels) && at <= out.shape(1) && frames <= out.shape(1) - at,
          "samples do not fit their array");
  nb::gil_scoped_release released;
  return audio::unpack_samples(span_of(in), own, channels, rows == 1, out.data() + at,
                               out.shape(1));
}

void run_log_mel(const LogMel& mel, Array<const float> wave, Array<float, 2> out) {
  const size_t frames = out.shape(1);
  require(out.shape(0) == mel.bands.size() && frames &&
              (frames - 1) * mel.hop + mel.window.size() <= wave.size(),
          "a spectrogram does not fit its sound");
  nb::gil_scoped_release released;
  mel.run(wave.data(), frames, out.data());
}

std::optional<std::tuple<int, int, int>> parse_mp3_header(const nb::bytes& data) {
  const auto header = audio::parse_mp3_header(span_of(data));
  if (!header) return {};
  return std::tuple{header->rate, header->channels, header->bytes};
}

nb::bytes find_mp3_frames(const nb::bytes& file, size_t start, size_t stop, size_t fewest) {
  const Bytes data = span_of(file);
  std::vector<int64_t> bounds;
  {
    nb::gil_scoped_release released;
    bounds = audio::find_mp3_frames(data, start, stop, fewest);
  }
  return nb::bytes(bounds.data(), bounds.size() * sizeof(int64_t));
}

// Some builds of Python lack os.memfd_create.
int create_memory_file() {
  const int descriptor = ::memfd_create("feedline", MFD_CLOEXEC);
  if (descriptor >= 0) return descriptor;
  PyErr_SetFromErrno(PyExc_OSError);
  throw nb::python_error();
}

}  // namespace

void bind_audio(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<LogMel>(module, "LogMel")
      .def(
          "__init__",
          [](LogMel* mel, Array<const float> window, int size, int hop, Array<const float, 2> bank,
             float floor, float preemphasis, bool removes_mean) {
            new (mel)
                LogMel(span_of(window), size, hop, span_of(bank), floor, preemphasis, removes_mean);
          },
          "window"_a, "size"_a, "hop"_a, "bank"_a, "floor"_a, "preemphasis"_a, "removes_mean"_a)
      .def("run", &run_log_mel, "wave"_a, "out"_a.noconvert());
  module.def("unpack_samples", &unpack_samples, "data"_a, "sample_type"_a, "channels"_a,
             "out"_a.noconvert(), "at"_a);
  module.def("parse_mp3_header", &parse_mp3_header, "data"_a);
  module.def("find_mp3_frames", &find_mp3_frames, "file"_a, "start"_a, "stop"_a, "fewest"_a);
  module.def("create_memory_file", &create_memory_file);
  // The GIL keeps these calls from overlapping.
  module.def("start_catching_messages", &audio::start_catching_messages);
  module.def("stop_catching_messages", [] {
    const std::string text = audio::stop_catching_messages();
    return nb::bytes(text.data(), text.size());
  });
}

}  // namespace feedline::bindings
