import struct

import numpy as np

from feedline.compat.rocal import Pipeline, fn
from support.archives import example, framed, message
from support.images import encode, picture


def write_pngs(root, images, classes=1):
    """Image i is number i in the reader's order, if there is one class."""
    for i, image in enumerate(images):
        path = root / f"class{i % classes}" / f"{i:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(image, "PNG"))
    return root


def write_numbered(root, count=10):
    """Image i is filled with i, and has the label i."""
    for i in range(count):
        (root / f"c{i:03}").mkdir(parents=True)
        (root / f"c{i:03}" / "same.png").write_bytes(encode(np.full((4, 6, 3), i, "u1"), "PNG"))
    return root


def detection_record(file, labels, corners):
    """A TFRecord with the features "jpeg" and "kind", and boxes as fractions."""
    entries = b""
    for name, values in zip(("xmin", "ymin", "xmax", "ymax"), np.transpose(corners), strict=False):
        floats = message(2, message(1, struct.pack(f"<{len(values)}f", *values)))
        key = message(1, f"image/object/bbox/{name}".encode())
        entries += message(1, key + message(2, floats))
    return framed(example(jpeg=file, kind=labels) + message(1, entries))


def pipeline(batch_size, **options):
    return Pipeline(batch_size, **{"num_threads": 2, "rocal_cpu": True} | options)


def built(root, graph=lambda images: images, batch_size=4, seed=1, decoder="image", **decoding):
    with pipeline(batch_size, seed=seed) as pipe:
        files, _ = fn.readers.file(file_root=root)
        outputs = graph(getattr(fn.decoders, decoder)(files, file_root=root, **decoding))
        pipe.set_outputs(*outputs if isinstance(outputs, tuple) else [outputs])
    return pipe.build()


def samples(tensor):
    """Each image as HWC, without the rest of its slot, which must be zero."""
    rois = np.empty((tensor.batch_size(), 4), np.int32)
    tensor.copy_roi(rois)
    images = []
    for row, (_, _, width, height) in enumerate(rois):
        slot = tensor.at(row) if tensor.layout() == "NHWC" else tensor.at(row).transpose(1, 2, 0)
        assert not slot[height:].any() and not slot[:, width:].any()
        images.append(slot[:height, :width])
    return images


def unpadded(tensor):
    """Each array that is no image, without the rest of its slot, which must be zero."""
    rois = np.empty((tensor.batch_size(), 2, tensor.roi_dims_size()), np.int32)
    tensor.copy_roi(rois)
    arrays = [tensor.at(row)[tuple(map(slice, shape))] for row, (_, shape) in enumerate(rois)]
    for row, array in enumerate(arrays):
        assert np.count_nonzero(tensor.at(row)) == np.count_nonzero(array)
    return arrays


def applied(root, graph, batch_size=4, **options):
    return samples(built(root, graph, batch_size, **options).run()[0])


def difference(actual, expected):
    assert actual.shape == expected.shape
    return np.abs(actual.astype(float) - expected).max()


PICTURES = [
    picture(*size, seed) for seed, size in enumerate([(40, 60), (57, 33), (48, 48), (31, 75)])
]
