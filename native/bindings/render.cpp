#include "engine/render.h"

#include "bindings/target.h"
#include "engine/render_planes.h"
#include "runtime/require.h"

namespace feedline::bindings {
namespace {

void render_jpegs(engine::Threads& threads, const engine::Blobs& blobs, int channels, bool upright,
                  bool fast, bool luma, const std::vector<const Target*>& targets,
                  Array<uint8_t> verdicts) {
  const auto views = view(targets);
  nb::gil_scoped_release released;
  engine::render_jpegs(threads, blobs, {channels, upright, fast, luma}, views,
                       {reinterpret_cast<jpeg::Verdict*>(verdicts.data()), verdicts.size()});
}

void render_pixels(engine::Threads& threads, Array<const uint8_t> memory,
                   Array<const int64_t> offsets, Array<const int64_t> heights,
                   Array<const int64_t> widths, int channels,
                   const std::vector<const Target*>& targets, int pixel_bytes) {
  const auto views = view(targets);
  nb::gil_scoped_release released;
  engine::render_pixels(
      threads,
      {span_of(memory), span_of(offsets), span_of(heights), span_of(widths), channels, pixel_bytes},
      views);
}

using AnyArray = nb::ndarray<nb::ro, nb::ndim<3>, nb::device::cpu>;

planes::Stored stored_of(const AnyArray& array) {
  using Code = nb::dlpack::dtype_code;
  const auto code = static_cast<Code>(array.dtype().code);
  require(code == Code::Int || code == Code::UInt || code == Code::Float, "an array of no numbers");
  require(array.size() > 0 && std::max({array.shape(0), array.shape(1), array.shape(2)}) <= 1 << 28,
          "an array is empty or too large");
  return {.data = array.data(),
          .is_float = code == Code::Float,
          .is_signed = code != Code::UInt,
          .bytes = static_cast<int>(array.itemsize()),
          .height = static_cast<int>(array.shape(0)),
          .width = static_cast<int>(array.shape(1)),
          .channels = static_cast<int>(array.shape(2)),
          .row_stride = array.stride(0),
          .pixel_stride = array.stride(1),
          .channel_stride = array.stride(2)};
}

void render_planes(engine::Threads& threads, const std::vector<AnyArray>& arrays, float gain,
                   const Target* target, Array<const float, 3> factors) {
  std::vector<planes::Stored> stored;
  for (const AnyArray& array : arrays) stored.push_back(stored_of(array));
  const auto views = view({target});
  nb::gil_scoped_release released;
  engine::render_planes(threads, stored, gain, views.front(), span_of(factors));
}

void store_rows(Array<const uint8_t, 2> table, Array<const int64_t> rows, float scale,
                Array<float> out) {
  nb::gil_scoped_release released;
  engine::store_rows(span_of(table), table.shape(1), span_of(rows), scale, span_of(out));
}

}  // namespace

void bind_render(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Target>(module, "Target")
      .def(nb::init<Array<const double, 3>, Array<const uint8_t>, Array<uint8_t>,
                    Array<const int64_t>, int, bool>(),
           "programs"_a, "constants"_a, "memory"_a.noconvert(), "offsets"_a, "dtype"_a,
           "channels_last"_a);
  module.def("render_jpegs", &render_jpegs, "threads"_a, "blobs"_a, "channels"_a, "upright"_a,
             "fast"_a, "luma"_a, "targets"_a, "verdicts"_a.noconvert());
  module.def("render_planes", &render_planes, "threads"_a, "arrays"_a, "gain"_a, "target"_a,
             "factors"_a);
  module.def("store_rows", &store_rows, "table"_a, "rows"_a, "scale"_a, "out"_a.noconvert());
  module.def("render_pixels", &render_pixels, "threads"_a, "memory"_a, "offsets"_a, "heights"_a,
             "widths"_a, "channels"_a, "targets"_a, "pixel_bytes"_a);
}

}  // namespace feedline::bindings
