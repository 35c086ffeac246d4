#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <span>
#include <string_view>

#include "runtime/bytes.h"

namespace feedline::bindings {

namespace nb = nanobind;

template <class T, int kRank = 1>
using Array = nb::ndarray<T, nb::ndim<kRank>, nb::c_contig, nb::device::cpu>;

template <class T, class... Rest>
std::span<T> span_of(const nb::ndarray<T, Rest...>& array) {
  return {array.data(), array.size()};
}

inline std::string_view text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

inline Bytes span_of(const nb::bytes& bytes) {
  return {static_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

void bind_runtime(nb::module_& module);
void bind_blobs(nb::module_& module);
void bind_render(nb::module_& module);
void bind_png(nb::module_& module);
void bind_audio(nb::module_& module);
void bind_batch(nb::module_& module);
void bind_records(nb::module_& module);
void bind_text(nb::module_& module);
void bind_staging(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_video(nb::module_& module);

}  // namespace feedline::bindings
