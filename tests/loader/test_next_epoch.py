"""The next epoch is begun early, and nobody can tell from its batches."""

import itertools
import shutil

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from feedline._engine.executor import Executor
from support.images import encode, picture, row_digests

RECIPE = [T.RandomResizedCrop(8), T.RandomHorizontalFlip()]


def load(source, steps=RECIPE, **options):
    return fl.Loader(source, steps, **{"batch_size": 4, "shuffle": True} | options)


def epoch(folder, number):
    (loader := load(fl.ImageFolder(folder))).set_epoch(number)
    return row_digests(loader)


@pytest.fixture
def made(monkeypatch):
    """The epoch and the first position of each batch that is made."""
    calls, original = [], Executor.load

    def noting(self, source, seed, epoch, workers, rows):
        calls.append((epoch, int(rows.positions[0])))
        return original(self, source, seed, epoch, workers, rows)

    monkeypatch.setattr(Executor, "load", noting)
    return calls


def settle(loader):
    for thread in loader._host.next_epoch.workers.batches.threads:
        thread.join()


def test_the_first_batches_are_made_early_and_only_once(folder, made):
    loader = load(fl.ImageFolder(folder))
    list(loader)
    settle(loader)
    assert sorted(start for number, start in made if number == 1) == [0, 4]
    second = row_digests(loader)
    assert sorted(start for number, start in made if number == 1) == list(range(0, 23, 4))
    assert second == epoch(folder, 1)


def test_set_epoch_a_break_and_a_state_stay_exact(folder):
    loader = load(fl.ImageFolder(folder))
    list(loader)
    loader.set_epoch(7)
    assert row_digests(itertools.islice(loader, 5)) == epoch(folder, 7)[:20]
    state = loader.state_dict()
    assert row_digests(loader) == epoch(folder, 8)
    assert loader.state_dict()["epoch"] == 9 and loader.state_dict()["position"] == 0
    loader.load_state_dict(state)
    assert row_digests(loader) == epoch(folder, 7)[20:]


def test_a_file_that_changes_between_epochs_is_read_again(folder, tmp_path):
    source = fl.ImageFolder(shutil.copytree(folder, tmp_path / "copy"))
    loader = load(source, T.Resize((4, 4)), shuffle=False)
    list(loader)
    settle(loader)
    with open(source.keys[0], "wb") as file:  # noqa: PTH123
        file.write(encode(np.zeros_like(picture(9, 9))))
    assert not next(iter(loader)).image[0].any()


def test_the_users_code_and_memory_are_not_read_early(folder):
    shade, rows = [0], np.zeros((16, 4, 4, 3), np.uint8)
    painted = load(fl.ImageFolder(folder), [T.Resize((4, 4)), lambda image: image * 0 + shade[0]])
    written = load(fl.TensorDataset(rows))
    for level in (1, 2):
        shade[0] = rows[...] = level
        assert all((batch.image == level).all() for each in (painted, written) for batch in each)
