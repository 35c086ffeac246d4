import hashlib
import io

import numpy as np
from PIL import Image, ImageOps


def picture(height, width, seed=0, channels=3):
    """Gradients, hard edges and noise: no two windows of it are alike."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width][..., None]
    waves = np.sin(y * rng.uniform(0, 0.3, channels) + x * rng.uniform(0, 0.3, channels))
    tiles = rng.uniform(-90, 90, (height // 11 + 1, width // 7 + 1, channels))
    edges = tiles[y[..., 0] // 11, x[..., 0] // 7]
    noise = rng.normal(0, rng.choice([1, 8, 40]), (height, width, channels))
    return (128 + 70 * waves + edges + noise).clip(0, 255).astype(np.uint8)


def to_pillow(pixels):
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def from_pillow(image):
    return np.asarray(image).reshape(image.height, image.width, -1)


def encode(pixels, format="JPEG", orientation=None, **options):
    if orientation is not None:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    out = io.BytesIO()
    to_pillow(pixels).save(out, format, **options)
    return out.getvalue()


def reference(file, mode="RGB"):
    """Pillow's upright decode of a path or of bytes."""
    with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
        return from_pillow(ImageOps.exif_transpose(image).convert(mode))


def write_folder(root, count, classes=("cat", "dog", "owl")):
    kinds = [
        ("jpg", {"subsampling": 2}),
        ("jpg", {"subsampling": 0, "optimize": True}),
        ("png", {"format": "PNG"}),
        ("jpg", {"progressive": True}),
        ("jpg", {"orientation": 6}),
    ]
    for i in range(count):
        suffix, options = kinds[i % len(kinds)]
        path = root / classes[i % len(classes)] / f"{i:03}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(picture(40 + 3 * (i % 20), 90 - 2 * (i % 23), i), **options))
    return root


def row_digests(batches):
    """A hash of each real row's image, label and index, in delivery order."""
    return [
        hashlib.sha256(
            b"".join(
                np.asarray(batch[name][row]).tobytes() for name in ("image", "label", "indices")
            )
        ).hexdigest()
        for batch in batches
        for row in range(len(batch.indices) - batch.pad)
    ]
