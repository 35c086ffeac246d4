import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.images import encode, picture
from support.records import MXNET

TENSORFLOW = MXNET.parent / "tensorflow"


@pytest.mark.parametrize(
    "path", ["a.parquet", TENSORFLOW / "examples.tfrecord", TENSORFLOW / "examples.tfrecord.gz"]
)
def test_every_command_takes_them(feedline, path):
    images = [encode(picture(30, 40, seed)) for seed in range(5)]
    pq.write_table(pa.table({"image": images, "label": [0, 1, 0, 1, 0]}), "a.parquet")
    count = feedline("info", path, "--json").json["samples"]
    for command in (["check"], ["stats"], ["bench", "--seconds", 0, "--no-torch"], ["pack", "out"]):
        assert feedline(command[0], path, *command[1:], "--json").json["samples"] == count
    assert len(feedline("preview", path, "-n", 100, "--json").json["indices"]) == count
