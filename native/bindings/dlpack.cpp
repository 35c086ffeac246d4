#include "bindings/bindings.h"

namespace feedline::bindings {
namespace {

// NumPy reads DLPack only for host memory and for its own types.
nb::tuple inspect_dlpack(nb::ndarray<nb::ro> array) {
  nb::list shape, strides;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    shape.append(array.shape(axis));
    strides.append(array.stride(axis) * static_cast<int64_t>(array.itemsize()));
  }
  return nb::make_tuple(reinterpret_cast<uintptr_t>(array.data()), nb::tuple(shape),
                        nb::tuple(strides), array.dtype().code, array.dtype().bits,
                        array.device_type(), array.device_id());
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.def("inspect_dlpack", &inspect_dlpack, nb::arg("capsule").noconvert());
}

}  // namespace feedline::bindings
