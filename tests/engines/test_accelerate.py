import json
from pathlib import Path

import lightning_utilities
import torch

import feedline as fl
from support.engines import torchrun


def test_gathered_rows_come_once_and_the_last_batch_steps(tmp_path):
    result = torchrun(3, Path(__file__).with_name("accelerate_job.py"), tmp_path / "report")
    assert result.returncode == 0, result.stderr
    expected = [list(range(13)), [False, True]]
    assert json.loads((tmp_path / "report").read_text()) == {"partial": expected, "fill": expected}


def test_lightning_can_cast_a_batch():
    source = fl.TensorDataset(torch.ones(3, 2), torch.arange(3))
    batch = fl.Loader(source, batch_size=4, last_batch="fill", framework="torch").peek()
    cast = lightning_utilities.apply_to_collection(batch, torch.Tensor, torch.Tensor.double)
    assert (cast[0].dtype, cast.pad, batch[0].dtype) == (torch.float64, 1, torch.float32)
