import numpy as np

from feedline.compat import mxnet as mx
from support.images import encode
from support.records import image_record, write_rec


def pack_images(path, images, labels=None, format="PNG", **options):
    """Record i has the key and id i, and by default the label i."""
    labels = range(len(images)) if labels is None else labels
    files = [
        image if isinstance(image, bytes) else encode(image, format, **options) for image in images
    ]
    pairs = enumerate(zip(labels, files, strict=True))
    return str(write_rec(path, {i: image_record(label, file, i) for i, (label, file) in pairs}))


def flat(colour, height=8, width=8):
    return np.full((height, width, np.size(colour)), colour, np.uint8)


def coordinates(height, width):
    """Red is each pixel's column, green its row, and blue 255."""
    y, x = np.mgrid[:height, :width]
    return np.stack([x, y, np.full_like(x, 255)], axis=-1).astype(np.uint8)


def epoch(iterator):
    """The batches that are left, and then a reset."""
    batches = list(iterator)
    iterator.reset()
    return batches


def ids(iterator):
    """Of one epoch, without the padding."""
    return [int(id) for b in epoch(iterator) for id in b.index[: len(b.index) - b.pad]]


def first_batch(path, shape, count=1, kind=mx.io.ImageRecordIter, **arguments):
    """Data and labels. The records repeat, with new random numbers, until there are `count`."""
    batch = kind(
        path_imgrec=path, data_shape=shape, batch_size=count, prefetch_buffer=0, **arguments
    ).next()
    return batch.data[0].asnumpy(), batch.label[0].asnumpy()
