import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl

SHARES = [0.6, 0.3, 0.1]


@settings(max_examples=40)
@given(st.lists(st.integers(0, 6), min_size=10, max_size=200), st.integers(0, 9))
def test_each_class_has_its_share(labels, seed):
    source = fl.Table({"label": labels}, label=fl.Label())
    parts = fl.split(source, SHARES, seed, stratify=True)
    assert list(map(len, parts)) == list(map(len, fl.split(source, SHARES)))
    assert sorted(np.concatenate([part.indices for part in parts])) == list(range(len(labels)))
    for part in parts:
        due = np.bincount(labels, minlength=7) * len(part) / len(labels)
        assert abs(np.bincount(part.labels, minlength=7) - due).max() < 2


@pytest.mark.parametrize("stratify", [False, True])
def test_groups_stay_together(stratify):
    patients = np.random.default_rng(0).integers(0, 200, 2000)
    source = fl.Table({"p": patients.astype(str), "label": patients < 20}, label=fl.Label())
    chosen = set()
    for seed in range(3):
        parts = fl.split(source, SHARES, seed, stratify=stratify, groups=source.column("p"))
        assert sum(len(set(patients[part.indices])) for part in parts) == 200
        assert [len(part) / 2000 for part in parts] == pytest.approx(SHARES, abs=0.01)
        if stratify:
            assert [part.labels.sum() / source.labels.sum() for part in parts] == pytest.approx(
                SHARES, abs=0.08
            )
        chosen.add(parts[2].indices.tobytes())
    assert len(chosen) == 3


def test_a_sample_counts_as_its_rarest_class():
    tags = [["a", "b"] if n % 20 == 0 else ["a"] for n in range(100)]
    for kind in ({"label": fl.Label("t", multi=True)}, {"labels": fl.PerObject("t")}):
        for seed in range(5):
            _, held = fl.split(fl.Table({"t": tags}, **kind), [80, 20], seed, stratify=True)
            assert (held.indices % 20 == 0).sum() == 1


def test_no_subset_is_left_empty():
    source = fl.TensorDataset(np.zeros((6, 1)))
    assert list(map(len, fl.split(source, [5, 1], groups=list("aaabbb")))) == [3, 3]
    for options, cause in [
        ({"groups": [0] * 6}, "too few"),
        ({"groups": [0, 1]}, "one value for each"),
        ({"groups": [0, 1, 2, 3, 4, None]}, "lacks"),
        ({"stratify": True}, "no labels"),
        ({"stratify": np.linspace(0, 1, 6)}, "digitize"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fl.split(source, [5, 1], **options)
