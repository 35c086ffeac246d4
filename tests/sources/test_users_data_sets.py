"""Data sets that are right under PyTorch's DataLoader are right here."""

import collections
import threading
import time

import numpy as np
import pytest
import torch
from PIL import Image

import feedline as fl
from feedline import transforms as T
from feedline._runtime.stats import summarise
from support.images import encode, picture


class SharedState:
    """Every call goes through one buffer, which belongs to the class."""

    buffer = np.zeros(3, np.int64)

    def __len__(self):
        return 48

    def __getitem__(self, index):
        self.buffer[:] = index
        time.sleep(0.0002)
        return self.buffer, index


@pytest.mark.parametrize("join", [lambda sets: sets[0], fl.Concat])
def test_one_thread_at_a_time_by_default(join):
    source = join([SharedState(), SharedState()])
    for data, label in fl.Loader(source, batch_size=6, shuffle=True, threads=4):
        assert (data == label[:, None]).all()


def test_two_loaders_take_turns_at_one_data_set():
    source = SharedState()
    for pair in zip(*(fl.Loader(source, batch_size=6, threads=2) for _ in range(2)), strict=True):
        assert all((data == label[:, None]).all() for data, label in pair)


def test_a_thread_safe_data_set_is_called_by_several():
    class Meeting(list):
        thread_safe = True
        both = threading.Barrier(2, timeout=20)

        def __getitem__(self, index):
            if threading.current_thread() is not threading.main_thread():
                self.both.wait()
            return index

    assert fl.Loader(Meeting([0, 1]), batch_size=2, threads=2).peek().data.tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # the first look
def test_images_that_pillow_has_only_opened(tmp_path):
    class Opened(list):
        def __getitem__(self, index):
            return Image.open(tmp_path / f"{index}.png"), index

    for index in range(4):
        (tmp_path / f"{index}.png").write_bytes(encode(picture(5, 6, index), "PNG"))
    images = fl.Loader(Opened(range(4)), batch_size=4, layout="NHWC").peek().image
    np.testing.assert_array_equal(images, [picture(5, 6, index) for index in range(4)])


@pytest.mark.parametrize(("serial", "named"), [(9, True), (2, False)])
def test_stats_name_the_limit_when_it_binds(serial, named):
    totals = collections.defaultdict(float, waiting=8, consuming=2, serial=serial)
    assert ("thread_safe = True" in str(summarise(totals, (0,) * 5))) == named


def test_a_samples_own_fields_are_kept():
    sample = {"image": picture(4, 4), "indices": 77, "original_size": [1, 2], "pad": 3}
    batch = fl.Loader([sample], T.CenterCrop(2), batch_size=1).peek()
    assert [batch[name].tolist() for name in list(sample)[1:]] == [[77], [[1, 2]], [3]]
    assert ("image" in batch, "label" in batch, batch.pad) == (True, False, 0)


def test_to_reaches_nested_fields():
    tokens = T.Map(text=lambda texts: {"ids": [torch.zeros(2)], "words": texts})
    batch = fl.Loader([{"text": "x"}], tokens, batch_size=1, framework="torch").peek().to("meta")
    assert (batch.text["ids"][0].device.type, batch.text["words"]) == ("meta", ["x"])


@pytest.mark.parametrize("name", ["transform", "target_transform", "samples"])
def test_assignments_that_would_do_nothing_raise(folder, name):
    source = fl.ImageFolder(folder)
    for holder in (source, fl.Subset(source, [0]), fl.External()):
        with pytest.raises(AttributeError, match="no effect"):
            setattr(holder, name, T.ToTensor())


def test_apply_varies_unless_it_has_a_seed():
    def results(**seed):
        crop = T.RandomResizedCrop(8)
        return {fl.apply(crop, picture(64, 64), **seed).tobytes() for _ in range(8)}

    assert (len(results()) > 4, len(results(seed=0))) == (True, 1)
