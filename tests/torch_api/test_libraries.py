import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torchvision.datasets import ImageFolder

from support.torch_api import assert_same


@pytest.fixture(scope="module")
def ranks(root, tmp_path_factory):
    out = tmp_path_factory.mktemp("ranks")
    command = [sys.executable, "-m", "support.torch_training", root, out]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    ended = subprocess.run(command, cwd=out, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return [torch.load(out / f"{rank}.pt") for rank in range(2)]


@pytest.mark.parametrize("library", ["with_lightning", "with_accelerate", "with_trainer"])
def test_two_ranks_train_as_with_pytorchs_loader(ranks, library):
    for rank in ranks:
        assert_same(*rank[library])
    assert ranks[0][library][0]["seen"] != ranks[1][library][0]["seen"]


def test_lightning_casts_the_batches(ranks):
    assert {dtype for _, dtype in ranks[0]["with_lightning"][0]["seen"]} == {"torch.bfloat16"}


def test_accelerate_gathers_each_sample_once(ranks, root):
    assert ranks[0]["with_accelerate"][0]["gathered"] == ImageFolder(root).targets
