import json
import shutil

import numpy as np
import pytest

import feedline as fl
from feedline.compat.rocal import fn, types
from feedline.compat.rocal.pipeline import Pipeline


def pipeline(root, seed=1, shard_id=0, pad_last_batch=True, **options):
    with Pipeline(batch_size=4, rocal_cpu=True, seed=seed, **options) as pipe:
        jpegs, _ = fn.readers.file(file_root=root)
        sharding = {"shard_id": shard_id, "num_shards": 2, "pad_last_batch": pad_last_batch}
        images = fn.decoders.image(jpegs, file_root=root, random_shuffle=True, **sharding)
        small = fn.resize(images, resize_width=16, resize_height=16)
        pipe.set_outputs(fn.brightness(small, output_dtype=types.UINT8))
    return pipe.build()


def take(pipe, count):
    batches = []
    while len(batches) < count:
        if pipe.run() is None:
            pipe.rocal_reset_loaders()
        else:
            pipe.get_output_tensors()[0].copy_data(pixels := np.empty((4, 16, 16, 3), np.uint8))
            batches.append(pixels.tobytes())
    return batches


@pytest.mark.parametrize("pad_last_batch", [True, False])
@pytest.mark.parametrize("stop", [0, 2, 3, 4])
def test_a_state_resumes_exactly(folder, stop, pad_last_batch):
    pipe = pipeline(folder, pad_last_batch=pad_last_batch)
    take(pipe, stop)
    resumed = pipeline(folder, seed=9, pad_last_batch=pad_last_batch)
    resumed.load_state_dict(json.loads(json.dumps(pipe.state_dict())))
    assert take(resumed, 5) == take(pipe, 5)


def test_one_ranks_state_serves_all_and_another_pipelines_is_refused(folder):
    first, second = pipeline(folder), pipeline(folder, seed=2, shard_id=1)
    take(first, 4), take(second, 4)
    resumed = pipeline(folder, seed=2, shard_id=1)
    resumed.load_state_dict(first.state_dict())
    assert take(resumed, 3) == take(second, 3)
    with pytest.raises(ValueError, match="repeats_last"):
        pipeline(folder, pad_last_batch=False).load_state_dict(first.state_dict())


def test_a_bad_file_raises_or_is_skipped(folder, tmp_path):
    root = shutil.copytree(folder, tmp_path / "copy")
    (root / "cat" / "000.jpg").write_bytes(b"junk")
    with pytest.raises(fl.DataError, match=r"000\.jpg"):
        take(pipeline(root), 30)
    pipe = pipeline(root, on_error="skip")
    assert len(take(pipe, 30)) == 30
    assert [error.path for error in pipe.errors] == [str(root / "cat" / "000.jpg")]
