#include "bindings/bindings.h"
#include "engine/threads.h"
#include "pixels/mix.h"
#include "runtime/require.h"

namespace feedline::bindings {
namespace {

void mix_images(engine::Threads& threads, Array<uint8_t, 2> images, int dtype, float weight) {
  require(dtype >= 0 && dtype < static_cast<int>(pixels::DataType::kInt64) && images.shape(0) > 0 &&
              weight >= 0 && weight <= 1,
          "a mix is malformed");
  const auto type = static_cast<pixels::DataType>(dtype);
  const size_t size = pixels::size_of(type), values = images.shape(1) / size;
  constexpr size_t kLongest = pixels::Strip::kLongest;
  nb::gil_scoped_release released;
  // Urgent, since this batch is complete but for it.
  threads.pool().run(divide_up(values, kLongest), ThreadPool::Priority::kUrgent, [&](size_t strip) {
    const size_t start = strip * kLongest;
    pixels::mix(
        {images.data() + start * size, std::min(kLongest, values - start), images.shape(0), values},
        type, weight);
  });
}

}  // namespace

void bind_batch(nb::module_& module) {
  using namespace nb::literals;
  module.def("mix_images", &mix_images, "threads"_a, "images"_a.noconvert(), "dtype"_a, "weight"_a);
}

}  // namespace feedline::bindings
