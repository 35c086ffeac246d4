"""What a long run needs, on each kind of source."""

import itertools
import json
import pickle
import struct

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from support.archives import image_files, labelled, write_parquet, write_tar, write_tfrecord
from support.images import picture
from support.records import image_record, write_rec
from support.rows import interleaved, on_ranks, real_rows

COUNT = 22
RECIPE = [T.RandomResizedCrop(8), T.RandomHorizontalFlip()]


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def tar(path, files):
    write_tar(path, labelled(files))
    return fl.WebDataset(path)


def pixels():
    return np.stack([picture(12, 12, i) for i in range(COUNT)])


OF_FILES = {
    "list": lambda at, files: fl.ImageList(
        [written(at / f"{i}.jpg", file) for i, file in enumerate(files)], range(COUNT)
    ),
    "recordio": lambda at, files: fl.RecordIO(
        write_rec(at / "a.rec", {i: image_record(i, file) for i, file in enumerate(files)})
    ),
    "tar": lambda at, files: tar(at / "a.tar", files),
    "gzipped tar": lambda at, files: tar(at / "a.tgz", files),
    "tfrecord": lambda at, files: fl.TFRecord(write_tfrecord(at / "a.tfrecord", files)),
    "parquet": lambda at, files: fl.Parquet(write_parquet(at / "a.parquet", files)),
    "objects": lambda at, files: [(file, i) for i, file in enumerate(files)],
}
OF_PIXELS = {
    "image tensors": lambda at: fl.TensorDataset(pixels(), np.arange(COUNT)),
    "mnist": lambda at: fl.MNIST(
        written(at / "x", struct.pack(">4I", 0x803, COUNT, 12, 12) + pixels()[..., 0].tobytes()),
        written(at / "y", struct.pack(">2I", 0x801, COUNT) + bytes(range(COUNT))),
    ),
}
TABLES = {
    "tensors": lambda at: fl.TensorDataset(np.arange(COUNT * 2.0).reshape(-1, 2), np.arange(COUNT)),
    "csv": lambda at: fl.CSV(
        written(at / "a.csv", "".join(f"{i},{i}.5,7\n" for i in range(COUNT))), label=0
    ),
    "libsvm": lambda at: fl.LibSVM(
        written(at / "a.svm", "".join(f"{i} {i + 1}:2.5\n" for i in range(COUNT)))
    ),
}


@pytest.fixture(params=[*OF_FILES, *OF_PIXELS, *TABLES])
def case(request, tmp_path):
    """A source, and transforms that suit it."""
    if request.param in OF_FILES:
        return OF_FILES[request.param](tmp_path, image_files(COUNT)), RECIPE
    return (OF_PIXELS | TABLES)[request.param](tmp_path), () if request.param in TABLES else RECIPE


def contents(batches):
    rows = []
    for batch in batches:
        data = batch[0].toarray() if hasattr(batch[0], "toarray") else batch[0]
        rows += [(data[r].tobytes(), batch.label[r]) for r in range(len(data) - batch.pad)]
    return rows


@pytest.mark.parametrize(
    "order",
    [
        {"shuffle": True},
        {"sampler": fl.Weighted(range(COUNT)), "epoch_size": 30},
        {"sampler": fl.Repeated(2)},
    ],
)
def test_two_ranks_resume_as_three(case, order):
    source, recipe = case
    options = {"transforms": recipe, **order}
    before = on_ranks(2, source, batch_size=3, **options)
    seen = interleaved([contents(itertools.islice(loader, 2)) for loader in before])
    after = pickle.loads(pickle.dumps(on_ranks(3, source, batch_size=2, **options)))
    for loader in after:
        loader.load_state_dict(json.loads(json.dumps(before[1].state_dict())))
    seen += interleaved([contents(loader) for loader in after])
    assert seen == contents(fl.Loader(source, batch_size=5, **options))


def test_split_and_joined_again(case):
    source, recipe = case
    fixed = [T.Resize((8, 8))] if recipe else ()
    whole = contents(fl.Loader(source, fixed, batch_size=5))
    parts = fl.split(source, [15, 7])
    origins = np.concatenate([part.indices for part in parts])
    for joined in (fl.Concat(parts), fl.Mix(parts, [15, 7])):
        batches = list(fl.Loader(joined, fixed, batch_size=5, shuffle=True))
        assert sorted(real_rows(batches)) == list(range(COUNT))
        assert contents(batches) == [whole[index] for index in origins[real_rows(batches)]]
        assert joined.labels.tolist() == [whole[index][1] for index in origins]


@pytest.mark.parametrize("kind", OF_FILES)
def test_bad_images_are_skipped(tmp_path, kind):
    files = image_files(COUNT)
    files[1], files[2], files[7] = b"junk", files[2][:-150], files[7][:-150]
    loader = fl.Loader(OF_FILES[kind](tmp_path, files), RECIPE, batch_size=4, on_error="skip")
    assert real_rows(loader) == [index for index in range(COUNT) if index not in (1, 2, 7)]
    assert [error.index for error in loader.errors] == [1, 2, 7]
    assert len({error.place for error in loader.errors}) == 3
