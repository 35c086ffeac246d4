#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "bindings/target.h"
#include "engine/render_pngs.h"
#include "engine/workspace.h"
#include "png/decoder.h"

namespace feedline::bindings {
namespace {

void describe_pngs(const engine::Blobs& blobs, Array<int64_t, 2> table) {
  require(table.shape(0) == 6 && table.shape(1) == blobs.size(),
          "a table does not match its batch");
  for (size_t row = 0; row < blobs.size(); ++row) {
    const png::Header header = png::parse_header(blobs[row].bytes).value_or(png::Header{});
    table(0, row) = header.height;
    table(1, row) = header.width;
    table(2, row) = header.channels();
    table(3, row) = header.bits;
    table(4, row) = header.orientation;
    table(5, row) = header.transparency && header.color != png::Color::kPalette;
  }
}

void render_pngs(engine::Threads& threads, const engine::Blobs& blobs, int channels, bool upright,
                 std::optional<png::Background> background, bool guards_alpha,
                 const std::vector<const Target*>& targets, Array<uint8_t> depths) {
  const auto views = view(targets);
  nb::gil_scoped_release released;
  engine::render_pngs(threads, blobs, {channels, upright, background, guards_alpha}, views,
                      span_of(depths));
}

void render_png_planes(engine::Threads& threads, const engine::Blobs& blobs,
                       Array<const int64_t> rows, std::optional<Array<const uint32_t>> colors,
                       bool widens, const std::vector<const Target*>& targets, Array<bool> left) {
  const auto views = view(targets);
  nb::gil_scoped_release released;
  engine::render_png_planes(threads, blobs, span_of(rows),
                            colors ? std::optional(span_of(*colors)) : std::nullopt, widens, views,
                            span_of(left));
}

std::optional<std::tuple<int, int, int, int>> png_layout(const nb::bytes& data) {
  const auto header = png::parse_header(span_of(data));
  if (!header) return {};
  return std::tuple{header->height, header->width, header->channels(), header->bits};
}

bool decode_png(const nb::bytes& data, Array<uint8_t> out) {
  const auto header = png::parse_header(span_of(data));
  require(header && out.size() == png::decoded_bytes(*header) * header->width * header->height,
          "a picture does not fit its array");
  nb::gil_scoped_release released;
  const engine::WorkspaceGuard<png::Decoder> decoder(int64_t{header->width} * header->height);
  return decoder->decode(*header, {0, 0, header->width, header->height}, out.data());
}

}  // namespace

void bind_png(nb::module_& module) {
  using namespace nb::literals;
  module.def("describe_pngs", &describe_pngs, "blobs"_a, "table"_a.noconvert());
  module.def("render_pngs", &render_pngs, "threads"_a, "blobs"_a, "channels"_a, "upright"_a,
             "background"_a.none(), "guards_alpha"_a, "targets"_a, "depths"_a.noconvert());
  module.def("render_png_planes", &render_png_planes, "threads"_a, "blobs"_a, "rows"_a,
             "colors"_a.none(), "widens"_a, "targets"_a, "left"_a.noconvert());
  module.def("png_layout", &png_layout, "data"_a);
  module.def("decode_png", &decode_png, "data"_a, "out"_a.noconvert());
}

}  // namespace feedline::bindings
