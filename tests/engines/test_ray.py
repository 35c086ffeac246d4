from pathlib import Path

import numpy as np

import feedline as fl
from feedline import transforms as T
from support.engines import run_isolated


def test_ray_data_decodes_and_ray_train_shards(folder, tmp_path):
    result = run_isolated(Path(__file__).with_name("ray_job.py"), folder, tmp_path)
    assert result.returncode == 0, result.stderr
    recipe = [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)]
    images, labels = fl.Loader(fl.ImageFolder(folder), recipe, batch_size=23).peek()
    with np.load(tmp_path / "result.npz") as found:
        order = found["id"].argsort()
        np.testing.assert_array_equal(found["image"][order], images)
        np.testing.assert_array_equal(found["label"][order], labels)
        # Two workers that each saw all the data would count 46, and with padding 24.
        assert found["count"] == 23
