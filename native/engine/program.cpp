#include "engine/program.h"

#include "engine/arguments.h"

namespace feedline::engine {

using pixels::Image;
using pixels::Rect;

Op first_op(Program program) {
  require(program.size() >= kStepWidth, "a program stores nothing");
  return Arguments(program).choice<Op>();
}

Arguments first_arguments(Program program) { return Arguments(program.subspan(1)); }

Rect footprint(Program program, int width, int height) {
  const Rect whole{0, 0, width, height};
  if (first_op(program) != Op::kResample) return whole;
  Arguments arguments = first_arguments(program);
  const Rect part = read_resample(arguments).footprint();
  require(whole.contains(part), "a step reads outside its image");
  return part;
}

Scratch& Interpreter::memory_beside(const Image& image) {
  return images_[images_[0].holds(image.data)];
}

void Interpreter::run(Program program, Bytes constants, pixels::Window in, pixels::Format format,
                      std::span<uint8_t> out) {
  while (first_op(program) != Op::kStore && first_op(program) != Op::kErase) {
    in = transform(program, constants, in);
    program = program.subspan(kStepWidth);
  }
  finish(program, in.image, format, out);
}

pixels::Window Interpreter::transform(Program program, Bytes constants, const pixels::Window& in) {
  const Image& image = in.image;
  Scratch& memory = memory_beside(image);
  Arguments arguments = first_arguments(program);
  switch (first_op(program)) {
    case Op::kResample: {
      const pixels::Resample step = read_resample(arguments);
      require(in.covers(step.footprint()), "a step reads outside its image");
      return {resampler_.run(step, in, memory)};
    }
    case Op::kPad: {
      const pixels::Pad step = read_pad(arguments);
      if (step.border != pixels::Border::kConstant) return {pixels::pad(step, image, memory)};
      // Zooming out makes a canvas many times the image, of which a crop keeps little.
      const Rect part = footprint(program.subspan(kStepWidth), step.left + image.width + step.right,
                                  step.top + image.height + step.bottom);
      return {pixels::pad_part(step, image, part, memory), part.x, part.y};
    }
    case Op::kWarp:
      return {pixels::warp(read_warp(arguments), image, memory, work_)};
    case Op::kColorMatrix:
      return {pixels::apply_matrix(read_color_matrix(arguments), image, memory)};
    case Op::kLookUp:
      return {pixels::look_up(read_tables(arguments, constants), image, memory)};
    case Op::kLevels:
      return {pixels::adjust_levels(arguments.choice<pixels::Levels>(), image, memory)};
    case Op::kEnhance:
      return {pixels::enhance(read_enhance(arguments), image, memory, work_)};
    case Op::kHue:
      return {pixels::shift_hue(read_hue(arguments), image, memory)};
    case Op::kBlur:
      return {pixels::blur(read_blur(arguments), image, memory, work_)};
    default:
      return {pixels::fill(read_fill(arguments, image), image, memory)};
  }
}

void Interpreter::finish(Program program, const Image& image, pixels::Format format,
                         std::span<uint8_t> out) {
  Program last = program;
  while (first_op(last) == Op::kErase) last = last.subspan(kStepWidth);
  require(first_op(last) == Op::kStore, "a step follows an erase step");
  require(format.type != pixels::DataType::kInt64, "pixels are not stored as int64");
  require(out.size() == pixels::size_of(format.type) * image.width * image.height * image.channels,
          "a result does not fit its place in the batch");
  Arguments arguments = first_arguments(last);
  const pixels::Store store = read_store(arguments);
  pixels::store(store, image, format, out.data(), work_);

  for (; program.size() > last.size(); program = program.subspan(kStepWidth)) {
    require(format.type != pixels::DataType::kUint8, "an erase step needs floats");
    arguments = first_arguments(program);
    pixels::erase(read_erase(arguments, image), store, image, format, out.data());
  }
}

}  // namespace feedline::engine
