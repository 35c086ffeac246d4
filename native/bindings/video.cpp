#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include "bindings/target.h"
#include "engine/render_video.h"
#include "video/decoder.h"
#include "video/scan.h"

namespace feedline::bindings {
namespace {

using namespace nb::literals;
using engine::FrameRenderer;

// The rows of a table, as structures of int64.
template <class Row>
std::span<const Row> rows_of(const Array<const int64_t, 2>& table) {
  require(table.shape(1) * sizeof(int64_t) == sizeof(Row), "a table has other columns");
  return {reinterpret_cast<const Row*>(table.data()), table.shape(0)};
}

template <class T>
nb::bytes bytes_of(const std::vector<T>& values) {
  return nb::bytes(values.data(), values.size() * sizeof(T));
}

// A plane of a frame that PyAV has decoded: its address, and the bytes from one row to the next.
using Plane = std::tuple<uintptr_t, ptrdiff_t>;

bool take_yuv(FrameRenderer& renderer, int64_t key, const std::vector<Plane>& given, int format,
              int width, int height, int color_matrix, int color_range, bool interlaced) {
  auto planes = video::plain_yuv({format, width, height, color_matrix, color_range, interlaced},
                                 renderer.width, renderer.height);
  if (!planes) return false;
  require(given.size() == 3, "a frame lacks a plane");
  for (int at = 0; at < 3; ++at) {
    planes->data[at] = reinterpret_cast<const uint8_t*>(std::get<0>(given[at]));
    planes->strides[at] = std::get<1>(given[at]);
  }
  nb::gil_scoped_release released;
  renderer.take(key, *planes);
  return true;
}

void take_rgb(FrameRenderer& renderer, int64_t key, Plane plane) {
  const auto [address, stride] = plane;
  nb::gil_scoped_release released;
  renderer.take(key, video::PackedRgb{reinterpret_cast<const uint8_t*>(address), stride});
}

void bind_renderer(nb::module_& module) {
  nb::class_<FrameRenderer>(module, "FrameRenderer")
      .def(
          "__init__",
          [](FrameRenderer* self, const std::vector<const Target*>& targets,
             Array<const int64_t, 2> wanted, int width, int height, int orientation, int channels) {
            new (self) FrameRenderer(view(targets), rows_of<engine::Wanted>(wanted), width, height,
                                     orientation, channels);
          },
          "targets"_a, "wanted"_a, "width"_a, "height"_a, "orientation"_a, "channels"_a,
          nb::keep_alive<1, 2>())
      .def_prop_ro("size",
                   [](const FrameRenderer& self) { return std::tuple(self.width, self.height); })
      .def_prop_ro("seconds", [](const FrameRenderer& self) { return self.busy * 1e-9; })
      .def("wants", &FrameRenderer::wants, "key"_a)
      .def("missing", &FrameRenderer::missing)
      .def("take_yuv", &take_yuv, "key"_a, "planes"_a, "format"_a, "width"_a, "height"_a,
           "color_matrix"_a, "color_range"_a, "interlaced"_a)
      .def("take_rgb", &take_rgb, "key"_a, "plane"_a);
}

void bind_decoder(nb::module_& module) {
  using video::Decoder;
  nb::class_<Decoder>(module, "VideoDecoder")
      .def(
          "__init__",
          [](Decoder* self, const video::FFmpeg& ffmpeg, const std::string& name,
             nb::bytes extradata, const video::Options& options, bool with_checksums) {
            new (self) Decoder(ffmpeg, name, span_of(extradata), options, with_checksums);
          },
          "ffmpeg"_a, "name"_a, "extradata"_a, "options"_a, "with_checksums"_a,
          nb::keep_alive<1, 2>())
      .def_prop_ro("is_open", &Decoder::is_open)
      .def(
          "announce",
          [](Decoder& self, int type, nb::bytes data) { self.announce(type, span_of(data)); },
          "kind"_a, "data"_a)
      .def(
          "decode",
          [](Decoder& self, nb::bytes data, Array<const int64_t, 2> packets, bool drain,
             FrameRenderer& renderer) {
            const Bytes bytes = span_of(data);
            const auto places = rows_of<video::PacketPlace>(packets);
            nb::gil_scoped_release released;
            auto [numbers, checksums, damaged] = self.decode(bytes, places, drain, renderer);
            return std::tuple(std::move(numbers), std::move(checksums), std::move(damaged));
          },
          "data"_a, "packets"_a, "drain"_a, "renderer"_a);
}

void bind_scan(nb::module_& module) {
  using video::Scan;
  const auto released = nb::call_guard<nb::gil_scoped_release>();
  nb::class_<Scan>(module, "PacketScan")
      .def(
          "__init__",
          [](Scan* self, const std::string& codec, nb::bytes extradata, int descriptor,
             int64_t start) { new (self) Scan(codec, span_of(extradata), descriptor, start); },
          "codec"_a, "extradata"_a, "descriptor"_a, "start"_a)
      .def(
          "add",
          [](Scan& self, nb::bytes packet, int64_t position, int64_t pts, int64_t dts, int flags) {
            self.add(span_of(packet), position, pts, dts, flags);
          },
          "packet"_a, "position"_a, "pts"_a, "dts"_a, "flags"_a)
      .def("open", &Scan::open, "ffmpeg"_a, "url"_a, "options"_a, nb::keep_alive<1, 2>(), released)
      .def("demux", &Scan::demux, "stream"_a, "size"_a, released)
      .def("__len__", [](const Scan& self) { return self.rows.size(); })
      .def("table", [](const Scan& self) { return bytes_of(self.rows); })
      .def("side_data", [](const Scan& self) {
        nb::list all;
        for (const auto& [packet, type, bytes] : self.side_data)
          all.append(nb::make_tuple(packet, type, bytes_of(bytes)));
        return all;
      });
}

void put_channels_first(engine::Threads& threads, Array<uint8_t> memory,
                        Array<const int64_t> offsets, Array<const int64_t> frames, int channels) {
  require(offsets.size() == frames.size() + 1 && offsets(0) >= 0 &&
              std::ranges::is_sorted(span_of(offsets)) &&
              offsets(frames.size()) <= static_cast<int64_t>(memory.size()),
          "clips do not match their batch");
  nb::gil_scoped_release released;
  // Urgent, since this batch is complete but for it.
  threads.pool().run(frames.size(), ThreadPool::Priority::kUrgent, [&](size_t row) {
    const auto clip = span_of(memory).subspan(offsets(row), offsets(row + 1) - offsets(row));
    engine::put_channels_first(clip, frames(row), channels);
  });
}

}  // namespace

void bind_video(nb::module_& module) {
  nb::class_<video::FFmpeg>(module, "FFmpeg")
      .def(nb::init<const std::function<uintptr_t(const char*)>&>(), "find"_a)
      .def_ro("is_known", &video::FFmpeg::is_known);
  bind_scan(module);
  bind_renderer(module);
  bind_decoder(module);
  module.def("put_channels_first", &put_channels_first, "threads"_a, "memory"_a.noconvert(),
             "offsets"_a, "frames"_a, "channels"_a);
}

}  // namespace feedline::bindings
