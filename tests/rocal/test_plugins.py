"""The TensorFlow and JAX iterators."""

import importlib.util
import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from feedline.compat.rocal import fn, types
from feedline.compat.rocal.plugin import tf
from feedline.compat.rocal.plugin.jax import ROCALJaxIterator, ROCALPeekableIterator
from support.images import encode
from support.rocal import PICTURES, built, detection_record, pipeline

LIMIT = {"max_decoded_width": 6, "max_decoded_height": 4}


@pytest.fixture
def tensor_type(monkeypatch):
    """TensorFlow's tensor; or, since that is too large to install for tests, a stand-in."""
    if importlib.util.find_spec("tensorflow"):
        return pytest.importorskip("tensorflow").Tensor
    stand_in = SimpleNamespace(convert_to_tensor=np.ma.array)
    monkeypatch.setitem(sys.modules, "tensorflow", stand_in)
    return np.ma.MaskedArray


def test_tensorflow_classification(numbered, tensor_type):
    batches = tf.ROCALIterator(built(numbered, **LIMIT), device="gpu")
    assert len(batches) == 12
    for _ in range(2):
        epoch = list(batches)
        batches.reset()
        assert [labels.tolist() for _, labels in epoch] == [
            [0, 1, 2, 3],
            [4, 5, 6, 7],
            [8, 9, 9, 9],
        ]
        for [images], labels in epoch:
            assert isinstance(images, tensor_type) and labels.dtype == np.int32
            assert np.array_equal(np.asarray(images)[:, 0, 0, 0], labels)

    def one_hot(images):
        fn.one_hot([], 10)
        return images

    _, labels = next(tf.ROCALIterator(built(numbered, one_hot, **LIMIT)))
    assert np.array_equal(labels, np.eye(10)[None, :4])
    [images] = next(tf.ROCAL_iterator(built(numbered, **LIMIT)))
    assert type(images) is np.ndarray and images[:, 0, 0, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("most", [2, 130])
def test_tensorflow_detection_pads_to_100_boxes_or_more(tmp_path, tensor_type, most):
    def record(count):
        return detection_record(
            encode(PICTURES[0], "PNG"), [6] * count, [[0.25, 0.5, 0.75, 1]] * count
        )

    (tmp_path / "a.tfrecord").write_bytes(record(most) + record(1))
    with pipeline(2) as pipe:
        fn.readers.tfrecord(
            tmp_path, {"image/encoded": "jpeg", "image/class/label": "kind"}, {}, reader_type=1
        )
        pipe.set_outputs(fn.resize(fn.decoders.image(), resize_width=8, resize_height=8))
    _, boxes, labels, counts = next(tf.ROCALIterator(pipe))
    assert (boxes.shape, labels.shape) == ((2, max(most, 100), 4), (2, max(most, 100), 1))
    assert counts.tolist() == [most, 1] and labels.sum((1, 2)).tolist() == [6 * most, 6]
    assert boxes[1, :2].tolist() == [[2, 4, 6, 8], [0, 0, 0, 0]]


def shards(root):
    return [built(root, batch_size=2, shard_id=k, num_shards=2, **LIMIT) for k in range(2)]


def test_jax_gives_outputs_and_then_labels(numbered):
    batches = ROCALJaxIterator(built(numbered, **LIMIT))
    epoch = list(batches)
    assert len(batches) == len(epoch) == 3 and next(batches, None) is None
    for images, labels in epoch:
        assert isinstance(images, jax.Array) and np.array_equal(images[:, 0, 0, 0], labels)
    batches.reset()
    assert batches.next()[1].tolist() == [0, 1, 2, 3]
    assert next(ROCALJaxIterator(shards(numbered)))[1].tolist() == [[0, 1], [5, 6]]
    with pytest.raises(ValueError, match="one size"):
        ROCALJaxIterator(built(numbered, last_batch_policy=types.LAST_BATCH_PARTIAL))


ON_TWO_DEVICES = """
import sys, jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from feedline.compat.rocal import Pipeline, fn
from feedline.compat.rocal.plugin.jax import ROCALJaxIterator

for sharding in (None, NamedSharding(Mesh(jax.devices(), "batch"), PartitionSpec("batch"))):
    pipes = [Pipeline(2, 1, device_id=k, rocal_cpu=True) for k in range(2)]
    for k, pipe in enumerate(pipes):
        with pipe:
            pipe.set_outputs(fn.decoders.image(file_root=sys.argv[1], shard_id=k, num_shards=2))
    _, labels = next(ROCALJaxIterator(pipes, sharding))
    print({part.device.id: part.data.tolist() for part in labels.addressable_shards})
"""


def test_jax_puts_each_pipelines_batch_on_its_device(numbered):
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", ON_TWO_DEVICES, numbered]
    printed = subprocess.check_output(command, env=os.environ | flags, text=True)
    assert printed.splitlines() == ["{0: [[0, 1]], 1: [[5, 6]]}", "{0: [0, 1], 1: [5, 6]}"]


def test_peeking_takes_no_batch(numbered):
    batches = ROCALPeekableIterator(built(numbered, **LIMIT))
    assert [spec.shape for spec in batches.element_spec] == [(4, 4, 6, 3), (4,)]
    assert batches.peek_async().result() is batches.peek()
    for _ in range(2):
        assert [int(labels[0]) for _, labels in batches] == [0, 4, 8]
