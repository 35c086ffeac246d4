#include "engine/program.h"

#include "engine/arguments.h"

namespace feedline::engine {

using pixels::Image;
using pixels::Rect;

Rect footprint(Program program, int width, int height) {
  require(program.size() >= kStepWidth, "a program is empty");
  const Rect whole{0, 0, width, height};
  Arguments arguments(program);
  if (arguments.choice<Op>() != Op::kResample) return whole;
  const Rect part = read_resample(arguments).footprint();
  require(whole.contains(part), "a step reads outside its image");
  return part;
}

Scratch& Interpreter::memory_beside(const Image& image) {
  return images_[images_[0].holds(image.data)];
}

void Interpreter::run(Program program, Bytes /*constants*/, pixels::Window in,
                      pixels::Format format, std::span<uint8_t> out) {
  for (; program.size() >= kStepWidth; program = program.subspan(kStepWidth)) {
    const Image& image = in.image;
    Arguments arguments(program);
    switch (arguments.choice<Op>()) {
      case Op::kResample: {
        const pixels::Resample step = read_resample(arguments);
        require(in.covers(step.footprint()), "a step reads outside its image");
        in = {resampler_.run(step, in, memory_beside(image))};
        break;
      }
      case Op::kPad:
        in = {pixels::pad(read_pad(arguments), image, memory_beside(image))};
        break;
      default:
        require(out.size() ==
                    pixels::size_of(format.type) * image.width * image.height * image.channels,
                "a result does not fit its place in the batch");
        return pixels::store(read_store(arguments), image, format, out.data(), row_);
    }
  }
  require(false, "a program stores nothing");
}

}  // namespace feedline::engine
