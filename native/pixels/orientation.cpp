#include "pixels/orientation.h"

#include "pixels/rearrange.h"

namespace feedline::pixels {

Orientation Orientation::from_exif(int tag) {
  return {.flip_x = tag == 2 || tag == 3 || tag == 7 || tag == 8,
          .flip_y = tag == 3 || tag == 4 || tag == 6 || tag == 7,
          .transposed = tag >= 5 && tag <= 8};
}

Rect Orientation::to_stored(Rect upright, int stored_width, int stored_height) const {
  Rect rect = transposed ? Rect{upright.y, upright.x, upright.height, upright.width} : upright;
  if (flip_x) rect.x = stored_width - rect.right();
  if (flip_y) rect.y = stored_height - rect.bottom();
  return rect;
}

Image Orientation::apply(Image image, Scratch& memory) const {
  if (flip_y) image = image.upside_down();
  if (transposed) {
    const Image out = Image::allocate(memory, image.height, image.width, image.channels);
    transpose(image, out);
    return flip_x ? out.upside_down() : out;
  }
  if (!flip_x) return image;
  const Image out = Image::allocate(memory, image.width, image.height, image.channels);
  mirror(image, out);
  return out;
}

}  // namespace feedline::pixels
