"""`device="cuda"` gives the batches of the CPU back end."""

import pickle

import numpy as np
import pytest
import torch

import feedline as fl
from feedline import transforms as T
from feedline._backends import cpu
from support.images import encode, picture
from support.processes import run_python

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
NORMALIZE = T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)
ARRAYS = [(picture(20 + i, 30 - i, i), i) for i in range(4)]


@pytest.fixture
def launches(monkeypatch):
    """The names of the kernels that have been launched."""
    from feedline._backends.gpu.work import Work

    names, run = [], Work.run

    def counting(work):
        names.extend(launch.kernel.__name__ for launch in work._launches)
        run(work)

    monkeypatch.setattr(Work, "run", counting)
    return names


def assert_same(ours, expected):
    if isinstance(expected, torch.Tensor):
        assert ours.device.type == DEVICE
        torch.testing.assert_close(ours.cpu(), expected, rtol=0, atol=0)
    elif isinstance(expected, fl.Batch):
        assert (ours.fields, ours.pad) == (expected.fields, expected.pad)
        for name in expected.fields:
            assert_same(ours[name], expected[name])
    elif isinstance(expected, list | tuple | fl.TensorBatch):
        assert type(ours) is type(expected)
        for pair in zip(ours, expected, strict=True):
            assert_same(*pair)
    else:
        assert ours == expected


def check(source, steps=(), backend="gpu", **options):
    options = {"batch_size": 4, "shuffle": True, "threads": 2} | options
    ours = fl.Loader(source, steps, device="cuda", backend=backend, **options)
    assert_same(list(ours), list(fl.Loader(source, steps, framework="torch", **options)))
    return ours


def test_the_first_epoch_leaves_marks_for_the_second(tmp_path, launches, monkeypatch):
    paths = [tmp_path / f"{i}.jpg" for i in range(3)]
    for i, path in enumerate(paths):
        # The comment makes the file long enough for marks to be worth storing.
        options = {"quality": 15, "restart_marker_blocks": 5 * i, "comment": b"." * 30_000}
        path.write_bytes(encode(picture(60, 90, i), subsampling=i, **options))
    steps = [T.RandomResizedCrop(20), T.RandomHorizontalFlip(), NORMALIZE]
    source, options = fl.ImageList(paths), {"batch_size": 3, "shuffle": True}
    reference = fl.Loader(source, steps, framework="torch", cache_dir=False, **options)
    expected = [*reference, *reference]

    monkeypatch.setattr(cpu, "render", None)
    loader = fl.Loader(
        source, steps, device="cuda", backend="gpu", cache_dir=tmp_path / "cache", **options
    )
    assert_same([*loader, *loader], expected)
    assert loader.stats().marks_hit_rate == 0.5
    decoding = ["decode_huffman", "inverse_dct", "convert_color"]
    assert launches == [*decoding, "resample"] * 2


def test_views_policies_and_a_function():
    views = T.Views(
        [T.Resize((9, 12)), T.ColorJitter(0.4, 0.4, 0.4, 0.1), T.ToTensor(), T.RandomErasing(1)],
        [T.RandomCrop(14), T.RandAugment()],
    )
    check(ARRAYS, [T.RandomHorizontalFlip(), lambda image: 255 - image, views])


@pytest.mark.parametrize(
    ("mixing", "dtype", "layout"),
    [(T.MixUp, "bfloat16", "NCHW"), (T.MixUp, "uint8", "NHWC"), (T.CutMix, "float16", "NHWC")],
)
def test_mixing(mixing, dtype, layout, launches):
    check(ARRAYS, [T.CenterCrop(16), mixing(num_classes=4)], dtype=dtype, layout=layout)
    assert launches == ["resample", "mix"]


def test_ragged_images_and_several_batches_at_once():
    check(ARRAYS, [NORMALIZE], ragged=True, batch_size=1)


def test_bad_files_are_named_or_skipped(tmp_path):
    paths = [tmp_path / name for name in ("good.png", "cut.jpg")]
    paths[0].write_bytes(encode(picture(8, 8), "PNG"))
    paths[1].write_bytes(encode(picture(64, 64))[:-300] + b"\xff\xd9")
    with pytest.raises(fl.DataError, match=r"cut\.jpg.*truncated"):
        check(fl.ImageList(paths), T.CenterCrop(8), batch_size=2, shuffle=False)
    assert len(check(fl.ImageList(paths), T.CenterCrop(8), on_error="skip").errors) == 1


@pytest.mark.parametrize(
    ("first", "last", "backend"),
    [
        ([], [], "cpu"),
        ([], [], "auto"),
        ([T.Decode(fast=True)], [], "gpu"),
        ([], [lambda x: x / 2], "gpu"),
    ],
)
def test_what_runs_on_the_cpu_is_only_uploaded(folder, first, last, backend, launches):
    check(fl.ImageFolder(folder), [*first, T.Resize((9, 8)), *last], backend, dtype="bfloat16")
    assert not launches


def test_tables_on_the_host_and_on_the_device():
    data = torch.arange(30.0).reshape(10, 3)
    source = fl.TensorDataset(data.to(DEVICE), data.bfloat16(), np.arange(10))
    for batch in fl.Loader(source, batch_size=4, shuffle=True, device=torch.device("cuda")):
        rows = batch.indices.cpu()
        assert_same(tuple(batch), (data[rows], data[rows].bfloat16(), rows))


def test_boxes_follow_and_are_uploaded():
    samples = [
        {
            "image": image,
            "boxes": np.float32([[2, 3, 15, 18]] * (i + 1)),
            "labels": np.arange(i + 1),
        }
        for image, i in ARRAYS
    ]
    check(samples, [T.RandomHorizontalFlip(), T.Resize((10, 12))], ragged=True)


def test_sparse_rows(tmp_path):
    (path := tmp_path / "rows.libsvm").write_text("1 0:1.5 3:2\n0 2:-1\n")
    data, _ = fl.Loader(fl.LibSVM(path), batch_size=2, device="cuda").peek()
    assert_same(data.to_dense(), torch.tensor([[1.5, 0, 0, 2], [0, 0, -1, 0]]))


def test_a_stream():
    check(fl.External(lambda epoch: iter(ARRAYS)), T.CenterCrop(5), shuffle=False, batch_size=3)


def test_a_loader_pickles_and_peeks():
    loader = fl.Loader(ARRAYS, T.CenterCrop(4), batch_size=2, device="cuda:0")
    expected = fl.Loader(ARRAYS, T.CenterCrop(4), batch_size=2, framework="torch").peek()
    assert_same(pickle.loads(pickle.dumps(loader)).peek(), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "cuda:x"}, "device must be"),
        ({"device": "cuda", "framework": "numpy"}, "PyTorch tensors"),
        ({"backend": "triton"}, "backend must be"),
        ({"backend": "gpu"}, "needs a GPU device"),
    ],
)
def test_wrong_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        fl.Loader(ARRAYS, batch_size=1, **options)


def test_no_gpu_is_an_error_when_the_loader_is_made(monkeypatch):
    monkeypatch.delenv("FEEDLINE_GPU_EMULATE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match=r"needs a GPU.*device=\"cpu\""):
        fl.Loader(ARRAYS, batch_size=1, device="cuda")


def test_importing_feedline_imports_neither_torch_nor_triton():
    done = run_python("import feedline, sys; print({'torch', 'triton'} & set(sys.modules))")
    assert done.stdout == "set()\n"
