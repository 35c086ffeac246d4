"""A container that is replaced or deleted while a source reads it."""

import gzip
import os

import numpy as np
import pytest

import feedline as fl
from support.archives import image_files, labelled, write_parquet, write_tar, write_tfrecord
from support.images import reference
from support.records import image_record, write_rec

IMAGES = image_files(2)


def write_gzip_tfrecord(path, images, first):
    path.write_bytes(gzip.compress(write_tfrecord(path, images, first).read_bytes()))


def write_records(path, images, first):
    write_rec(path, {i: image_record(first, image) for i, image in enumerate(images)}, index=False)


WRITERS = {
    "tar": lambda path, images, first: write_tar(path, labelled(images, first)),
    "tgz": lambda path, images, first: write_tar(path, labelled(images, first)),
    "tfrecord": write_tfrecord,
    "tfrecord.gz": write_gzip_tfrecord,
    "parquet": write_parquet,
    "rec": write_records,
}


@pytest.mark.parametrize("change", ["replaced", "overwritten", "deleted"])
@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("suffix", WRITERS)
def test_old_labels_never_meet_new_pixels(tmp_path, suffix, remote, change):
    paths = [tmp_path / f"{shard:02}.{suffix}" for shard in range(20)]
    for path in paths:
        WRITERS[suffix](path, IMAGES[:1], 0)
        os.utime(path, (1, 1))
    # fsspec's other name for the local file system takes the way of remote files.
    source = fl.open([f"local://{path}" if remote else path for path in paths])
    if change == "deleted":
        paths[7].unlink()
    else:
        written = tmp_path / f"new.{suffix}" if change == "replaced" else paths[7]
        WRITERS[suffix](written, IMAGES[1:], 1)
        written.replace(paths[7])
    with pytest.raises(fl.DataError, match=rf"07\.{suffix}.*(has changed|[Nn]o such file)"):
        source[7]
    loader = fl.Loader(source, batch_size=20, on_error="skip", layout="NHWC")
    (batch,) = loader
    assert [error.index for error in loader.errors] == [7]
    assert np.array_equal(batch.image[:19], [reference(IMAGES[0])] * 19)
