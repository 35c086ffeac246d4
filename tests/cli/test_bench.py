import itertools
import sys
import types

import pytest

from feedline.cli import _bench
from support.records import MXNET

QUICK = ("--seconds", 0, "--threads", 1, "--batch-size", 4)

# torch forks its workers, and warns if there are more of them than cores.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader")


def test_a_folder_with_damage_beside_torch(feedline, damaged, monkeypatch):
    # A measurement reads the clock at its start, after its one epoch and at its end: two seconds.
    clock = types.SimpleNamespace(perf_counter=itertools.count().__next__)
    monkeypatch.setattr(_bench, "time", clock)
    result = feedline("bench", damaged, *QUICK, "--json")
    speeds = result.json
    assert "left out 2 damaged samples" in result.err
    assert speeds["samples"] == 24
    assert speeds["first_epoch_samples_per_second"] == speeds["samples_per_second"] == 22 / 2
    assert speeds["torch"] == {"samples_per_second": 22 / 2, "why_not": None}
    assert list(speeds["seconds_per_sample"]) == ["reading", "decoding", "transforming"]


def test_records_beside_torch(feedline):
    recipe = "CenterCrop(8), ToImage(), ToDtype(torch.float32, scale=True)"
    out = feedline("bench", MXNET / "jpeg.rec", *QUICK, "--limit", 6, "-t", recipe).out
    assert out.startswith("6 samples in batches of 4, on 1 thread\n")
    assert "\ntorch DataLoader" in out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([MXNET / "data.csv"], "no reader for tables"),
        ([MXNET / "images", "-t", "Letterbox(8)"], "does not take these transforms"),
        ([MXNET / "images", "--no-torch"], "--no-torch"),
    ],
)
def test_it_says_why_torch_is_left_out(feedline, arguments, reason):
    result = feedline("bench", *arguments, *QUICK)
    assert (result.code, reason in result.out) == (0, True)


def test_without_torchvision(feedline, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchvision.transforms.v2", None)
    assert "pip install torch torchvision" in feedline("bench", folder, *QUICK).out
