from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from suites.photos import BATCH, MEAN, STD, images_of


def decode(workload: str, jpeg: tf.Tensor) -> tf.Tensor:
    if workload == "faces":
        return tf.cast(tf.io.decode_jpeg(jpeg, channels=3), tf.float32)
    shape = tf.image.extract_jpeg_shape(jpeg)
    if workload == "train":
        start, size, _ = tf.image.sample_distorted_bounding_box(
            shape,
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            area_range=(0.08, 1),
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        window = tf.concat([start[:2], size[:2]], 0)
    else:
        side = tf.reduce_min(shape[:2]) * 224 // 256
        window = tf.concat([(shape[:2] - side) // 2, [side, side]], 0)
    # Not antialiased: the usual recipe, and the faster.
    return tf.image.resize(tf.io.decode_and_crop_jpeg(jpeg, window, channels=3), (224, 224))


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    def load(path: tf.Tensor) -> tf.Tensor:
        image = decode(workload, tf.io.read_file(path))
        if workload != "eval":
            image = tf.image.random_flip_left_right(image)
        planes = tf.transpose(image, (2, 0, 1))
        return (planes - tf.reshape(MEAN, (3, 1, 1))) / tf.reshape(STD, (3, 1, 1))

    files = sorted(map(str, images_of(workload, folder).glob("*/*")))
    options = tf.data.Options()
    options.threading.private_threadpool_size = threads
    # With only as many calls in flight as threads, one large image would leave the others idle.
    data = tf.data.Dataset.from_tensor_slices(files).map(load, BATCH).batch(BATCH).prefetch(2)
    data = data.with_options(options)
    return lambda: sum(len(images) for images in data)
