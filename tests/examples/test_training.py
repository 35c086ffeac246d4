import importlib
from pathlib import Path

import pytest
import torch

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def one_torch_thread():
    """Models this small gain nothing from more, and on a busy machine lose much."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("audio_classification", 0.9),
        ("classification", 0.95),
        ("detection", 0.9),
        ("faces", 0.9),
        ("segmentation", 0.8),
        ("sparse_linear", 0.8),
        ("video_classification", 0.9),
        ("yolo_detection", 0.9),
    ],
)
def test_the_model_learns(name, least, tmp_path, monkeypatch, one_torch_thread):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert importlib.import_module(name).main(tmp_path / "data") >= least
