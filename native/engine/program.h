// Runs one sample's program: a row of a Plan.
#pragma once

#include <span>

#include "pixels/image.h"
#include "pixels/resample.h"
#include "pixels/store.h"

namespace feedline::engine {

// The numbers, and the order of each step's arguments, are shared with feedline/_plan/ops.py.
enum class Op {
  kStore,
  kResample,
  kPad,
  kWarp,
  kColorMatrix,
  kLookUp,
  kLevels,
  kEnhance,
  kHue,
  kBlur,
  kFill,
  kErase,
  kCount
};
inline constexpr size_t kStepWidth = 20;

// Steps of kStepWidth numbers each: an Op and its arguments. The first store ends the program.
// A program that is malformed, or reaches outside its image, throws std::logic_error.
using Program = std::span<const double>;

// The program's first op, and a reader of its arguments.
Op first_op(Program program);
class Arguments;
Arguments first_arguments(Program program);

// The pixels of a picture that the program reads.
pixels::Rect footprint(Program program, int width, int height);

// One for each thread: it keeps its memory from sample to sample.
class Interpreter {
 public:
  // `in` covers the program's footprint, and is left unchanged. The result fills `out` exactly.
  void run(Program program, Bytes constants, pixels::Window in, pixels::Format format,
           std::span<uint8_t> out);

 private:
  // Runs the program's first step, which makes an image.
  pixels::Window transform(Program program, Bytes constants, const pixels::Window& in);
  // Runs the rest of a program: any erase steps, which take effect last, and the store step.
  void finish(Program program, const pixels::Image& image, pixels::Format format,
              std::span<uint8_t> out);

  // The one of two memories that does not hold `image`.
  Scratch& memory_beside(const pixels::Image& image);

  pixels::Resampler resampler_;
  Scratch images_[2], work_;
};

}  // namespace feedline::engine
