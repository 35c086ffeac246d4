"""Data that the native sources refuse as ambiguous is read by MXNet's rules."""

import numpy as np

from feedline.compat import mxnet as mx
from support.mxnet import flat, pack_images


def test_class_lists_that_disagree_play_no_part(tmp_path):
    for folder, names in [("a", "cat\ndog\n"), ("b", "dog\ncat\n")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "classes.txt").write_text(names)
        pack_images(tmp_path / folder / "train.rec", [flat((1, 2, 3))] * 2, [0, 1])
    paths = f"{tmp_path}/a/train.rec;{tmp_path}/b/train.rec"
    batch = mx.io.ImageRecordIter(path_imgrec=paths, data_shape=(3, 8, 8), batch_size=4).next()
    assert batch.label[0].asnumpy().tolist() == [0, 1, 0, 1]


def test_tables_start_at_index_0_and_round_to_float32(tmp_path):
    (tmp_path / "rows").write_text("1 1:16777217\n")
    (tmp_path / "rows.csv").write_text("0,16777217\n")
    for rows in (
        mx.io.LibSVMIter(data_libsvm=tmp_path / "rows", data_shape=2, batch_size=1),
        mx.io.CSVIter(data_csv=tmp_path / "rows.csv", data_shape=2, batch_size=1),
    ):
        np.testing.assert_array_equal(rows.next().data[0].asnumpy(), [[0, 2**24]])
