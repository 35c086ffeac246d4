#include "bindings/bindings.h"

NB_MODULE(_native, module) {
  using namespace feedline::bindings;
  // A loader may be alive at exit, and the library never prints.
  nb::set_leak_warnings(false);
  bind_runtime(module);
  bind_blobs(module);
  bind_render(module);
  bind_png(module);
  bind_audio(module);
  bind_batch(module);
  bind_records(module);
  bind_text(module);
  bind_staging(module);
  bind_dlpack(module);
  bind_video(module);
}
