import pickle

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from support.engines import EXAMPLES
from support.images import picture
from support.processes import run_python

CAPTIONED = [{"image": picture(8 + i, 9, i), "label": i, "text": f"t{i}"} for i in range(3)]


def captioned(framework):
    options = {"batch_size": 4, "last_batch": "fill", "ragged": True, "framework": framework}
    return fl.Loader(CAPTIONED, [T.Decode()], **options).peek()


def assert_intact(batch):
    assert (type(batch), batch.pad, batch.text) == (fl.Batch, 1, ["t0", "t1", "t2", "t0"])
    assert batch.label.tolist() == [0, 1, 2, 0]
    np.testing.assert_array_equal(batch.image[2], CAPTIONED[2]["image"].transpose(2, 0, 1))


def test_lightning_resumes_within_and_between_epochs(folder, tmp_path):
    script = """
        import sys, torch
        examples, folder, out = sys.argv[1:]
        sys.path.append(examples)
        from lightning_trainer import train
        whole = train(folder, out).state_dict()
        for name in ["step=4", "step=6", "epoch=0", "step=8"]:
            resumed = train(folder, f"{out}/{name}", f"{out}/{name}.ckpt").state_dict()
            torch.testing.assert_close(resumed, whole, rtol=0, atol=0, msg=name)
    """
    result = run_python(script, EXAMPLES, folder, tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith("of 23 right\n")


def test_a_batch_survives_the_moves_of_pytorch_and_lightning():
    import torch
    from lightning.fabric.utilities import move_data_to_device
    from torch.utils._pytree import tree_map

    batch = captioned("torch")
    assert_intact(move_data_to_device(batch, torch.device("cpu")))
    assert_intact(tree_map(lambda leaf: leaf.to("cpu"), batch))
    assert_intact(pickle.loads(pickle.dumps(batch)))
    moved = move_data_to_device({"batch": batch}, torch.device("meta"))["batch"]
    assert (moved.label.is_meta, moved.image.packed.is_meta, moved.pad) == (True, True, 1)


def test_the_jax_example_learns_its_images(folder):
    script = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    result = run_python(script, EXAMPLES / "jax_training.py", folder)
    assert result.stdout == "23 of 23 right\n", result.stderr


def test_a_batch_survives_the_moves_of_jax():
    import jax

    batch = captioned("jax")
    assert isinstance(batch.image[0], jax.Array)
    assert_intact(jax.device_put(batch, jax.devices("cpu")[0]))
    assert_intact(jax.jit(lambda same: same)(batch))
    assert_intact(batch.to("cpu"))
    assert_intact(jax.device_put(captioned("numpy")))
    assert batch.image.pad(0).shape == (4, 3, 10, 9)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax_gets_the_same_values_and_keeps_them(folder, dtype):
    def epoch(**options):
        recipe = [T.Resize((160, 160)), T.Normalize(0.5, 0.25)]
        return [b.image for b in fl.Loader(fl.ImageFolder(folder), recipe, batch_size=2, **options)]

    for ours, expected in zip(epoch(framework="jax", dtype=dtype), epoch(), strict=True):
        assert ours.dtype.name == dtype
        np.testing.assert_array_equal(np.asarray(ours), expected.astype(ours.dtype))


def test_jax_cuts_no_integer_silently():
    with pytest.raises(OverflowError, match="jax_enable_x64"):
        fl.Loader([2**40], batch_size=1, framework="jax").peek()


def test_named_views_keep_their_names_on_a_move(folder):
    views = T.Views(big=[T.Resize((8, 8))], small=[T.Resize((4, 4))])
    batch = fl.Loader(fl.ImageFolder(folder), [views], batch_size=2, framework="torch").peek()
    assert batch.to("meta").image.small.shape == (2, 3, 4, 4)
