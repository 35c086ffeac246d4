#include "engine/render_pngs.h"

#include "engine/render_planes.h"
#include "engine/workspace.h"
#include "pixels/orientation.h"
#include "png/decoder.h"

namespace feedline::engine {
namespace {

using pixels::Rect;

struct PngWorkspace {
  png::Decoder decoder;
  Interpreter interpreter;
  Scratch samples, images[2];
};

// One row of a batch: the part of its file that the programs read, and their results.
class Row {
 public:
  Row(const png::Header& header, bool upright, const std::vector<Target>& targets, size_t row)
      : header_(header),
        targets_(targets),
        row_(row),
        orientation_(pixels::Orientation::from_exif(upright ? header.orientation : 1)),
        window_(united_footprints()),
        stored_(orientation_.to_stored(window_, header.width, header.height)),
        workspace_(int64_t{header.width} * header.height) {}

  bool decode() { return decode(stored_); }

  // Also false if the whole picture has nearly one colour. Mostly the window shows that it has not.
  bool decode_if_colors_vary() {
    if (!decode()) return false;
    return colors_vary(stored_) || (decode(whole()) && colors_vary(whole()) && decode());
  }

  void render_pixels(const PngOptions& options) {
    auto& [decoder, interpreter, samples, images] = *workspace_;
    pixels::Image image =
        png::to_planes(header_, samples.data(), stored_.width, stored_.height, images[0]);
    image = png::to_mode(image, options.channels, options.background, images[1]);
    image = orientation_.apply(image, samples);
    for (const Target& target : targets_) {
      interpreter.run(target.program(row_), target.constants, {image, window_.x, window_.y},
                      target.format, target.result(row_));
    }
  }

  // For a mask all of whose pixels must be checked.
  bool decode_classes(png::ColorClasses colors) {
    window_ = stored_ = whole();
    decoded_channels_ = 1;
    return header_.bits <= 8 && decode() &&
           png::to_classes(header_, colors, workspace_->samples.data());
  }

  // The first `channels` of the file's, where grey stands for all colours.
  void render_numbers(int channels, float gain, bool widens) {
    const ptrdiff_t pixel = decoded_channels_;
    planes::Stored array{.data = workspace_->samples.data(),
                         .is_float = false,
                         .is_signed = false,
                         .bytes = divide_up(header_.bits, 8),
                         .height = stored_.height,
                         .width = stored_.width,
                         .channels = channels,
                         .row_stride = pixel * stored_.width,
                         .pixel_stride = pixel,
                         .channel_stride = channels <= pixel};
    array = turned(array);
    for (const Target& target : targets_) {
      const Rect part = footprint_of(target).moved(-window_.x, -window_.y);
      render_footprint(part_of(array, part), gain, target, row_, {}, widens);
    }
  }

 private:
  Rect footprint_of(const Target& target) const {
    return orientation_.transposed ? footprint(target.program(row_), header_.height, header_.width)
                                   : footprint(target.program(row_), header_.width, header_.height);
  }

  Rect united_footprints() const {
    Rect all;
    for (const Target& target : targets_) all = all.united(footprint_of(target));
    return all;
  }

  Rect whole() const { return {0, 0, header_.width, header_.height}; }
  static size_t area(const Rect& part) { return static_cast<size_t>(part.width) * part.height; }

  bool decode(const Rect& part) {
    uint8_t* const samples = workspace_->samples.reserve(area(part) * png::decoded_bytes(header_));
    return workspace_->decoder.decode(header_, part, samples);
  }

  bool colors_vary(const Rect& decoded) const {
    return png::colors_vary(header_, workspace_->samples.data(), area(decoded));
  }

  planes::Stored turned(planes::Stored array) const {
    const auto [flip_x, flip_y, transposed] = orientation_;
    array = part_of(array, {flip_x ? array.width - 1 : 0, flip_y ? array.height - 1 : 0,
                            array.width, array.height});
    if (flip_x) array.pixel_stride *= -1;
    if (flip_y) array.row_stride *= -1;
    if (transposed)
      std::swap(array.width, array.height), std::swap(array.pixel_stride, array.row_stride);
    return array;
  }

  const png::Header& header_;
  const std::vector<Target>& targets_;
  const size_t row_;
  const pixels::Orientation orientation_;
  // In the upright picture, and in the file.
  Rect window_, stored_;
  int decoded_channels_ = header_.channels();
  const WorkspaceGuard<PngWorkspace> workspace_;
};

// Whether 16-bit samples come to the wanted channels without arithmetic.
bool has_deep_channels(const png::Header& header, const PngOptions& options) {
  if (options.channels == header.channels()) return true;
  if (header.has_alpha_channel() && options.background) return false;
  return options.channels == 3 || (options.channels == 1 && header.channels() == 2);
}

bool render_png(const png::Header& header, const PngOptions& options, bool is_deep,
                const std::vector<Target>& targets, size_t number, Counters& counters) {
  Stopwatch stopwatch;
  if (is_deep && !has_deep_channels(header, options)) return false;
  Row row(header, options.upright, targets, number);
  const bool drops_alpha = (header.has_alpha_channel() || header.transparency) &&
                           options.channels != 4 && !options.background;
  if (!(drops_alpha && options.guards_alpha ? row.decode_if_colors_vary() : row.decode()))
    return false;
  stopwatch.lap(counters.decoding);
  if (is_deep) {
    row.render_numbers(options.channels, 255.0f / 65535, false);
  } else {
    row.render_pixels(options);
  }
  stopwatch.lap(counters.transforming);
  return true;
}

void check(const std::vector<Target>& targets, size_t rows) {
  require(!targets.empty(), "a batch has no target");
  for (const Target& target : targets) target.check(rows);
}

}  // namespace

void render_pngs(Threads& threads, const Blobs& blobs, const PngOptions& options,
                 const std::vector<Target>& targets, std::span<uint8_t> depths) {
  require(options.channels == 1 || options.channels == 3 || options.channels == 4,
          "no such colour mode");
  require(depths.size() == blobs.size(), "depths do not match their batch");
  check(targets, blobs.size());
  threads.pool().run(blobs.size(), ThreadPool::Priority::kNormal, [&](size_t row) {
    const auto header = depths[row] ? png::parse_header(blobs[row].bytes) : std::nullopt;
    if (header &&
        render_png(*header, options, depths[row] == 16, targets, row, threads.counters())) {
      depths[row] = 0;
    }
  });
}

void render_png_planes(Threads& threads, const Blobs& blobs, std::span<const int64_t> rows,
                       std::optional<png::ColorClasses> colors, bool widens,
                       const std::vector<Target>& targets, std::span<bool> left) {
  require(left.size() == rows.size(), "rows do not match their batch");
  check(targets, rows.size());
  threads.pool().run(rows.size(), ThreadPool::Priority::kNormal, [&](size_t number) {
    Stopwatch stopwatch;
    const auto header = png::parse_header(blobs[rows[number]].bytes);
    require(header.has_value(), "a row is no PNG file");
    Row row(*header, false, targets, number);
    const bool is_painted = colors && (!colors->empty() || header->channels() > 1);
    if ((left[number] = !(is_painted ? row.decode_classes(*colors) : row.decode()))) return;
    stopwatch.lap(threads.counters().decoding);
    row.render_numbers(colors ? 1 : header->channels(), 1, widens);
    stopwatch.lap(threads.counters().transforming);
  });
}

}  // namespace feedline::engine
