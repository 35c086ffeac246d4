"""Checks that MXNet itself reads what feedline writes: records, indexes, images and mean files.

usage: python benchmarks/check_mxnet.py PYTHON_WITH_MXNET

`compare.py mxnet` makes such an environment under .bench/envs/mxnet.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

IMAGES = Path(__file__).absolute().parents[1] / "tests" / "fixtures" / "mxnet" / "images"
MAGIC = b"\x0a\x23\xd7\xce"
RAW = [b"", b"abcde", b"abcd" + MAGIC + b"xy", MAGIC * 2 + b"z", b"a" + MAGIC, MAGIC]
PACKS = {
    "through": "--pass-through",
    "resized": "--resize 48 --quality 90 --num-thread 2",
    "square": "--center-crop --resize 40 --encoding .png --quality 3",
    "grey": "--color 0",
}


def write(mx: Any) -> None:
    from feedline.compat.mxnet import im2rec

    for name, options in PACKS.items():
        assert im2rec.main([name, str(IMAGES), "--list", "--recursive"]) == 0
        assert im2rec.main([name, str(IMAGES), *options.split()]) == 0
    with mx.recordio.MXIndexedRecordIO("raw.idx", "raw.rec", "w") as writer:
        for key, record in enumerate(RAW):
            writer.write_idx(key, record)


def read(mx: Any) -> dict[str, Any]:
    """The first reader makes the mean files, and the second loads them."""
    reader = mx.recordio.MXIndexedRecordIO("raw.idx", "raw.rec", "r")
    assert [reader.read_idx(key) for key in reader.keys] == RAW
    results = {}
    for name in PACKS:
        batch = mx.io.ImageRecordIter(
            path_imgrec=f"{name}.rec",
            path_imgidx=f"{name}.idx",
            mean_img=f"{name}.nd",
            data_shape=(3, 32, 36),
            batch_size=10,
            verbose=False,
        ).next()
        results |= {
            f"{name} data": batch.data[0].asnumpy(),
            f"{name} label": batch.label[0].asnumpy(),
        }
    return results


def main() -> None:
    if sys.argv[1:] == ["--as-mxnet"]:
        import mxnet

        with np.load("ours.npz") as ours:
            for name, theirs in read(mxnet).items():
                np.testing.assert_array_equal(ours[name], theirs, name)
        print(f"MXNet {mxnet.__version__} reads the same values from every file")
        return
    if len(sys.argv) != 2:
        sys.exit(__doc__)

    from feedline.compat import mxnet as mx

    command = [Path(sys.argv[1]).absolute(), Path(__file__).absolute(), "--as-mxnet"]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write(mx)
        np.savez("ours.npz", **read(mx))
        sys.exit(subprocess.run(command, check=False).returncode)


if __name__ == "__main__":
    main()
