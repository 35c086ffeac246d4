"""Against what MXNet 1.9.1 returned. tests/fixtures/mxnet/README.md describes the cases."""

import hashlib
import json
import shutil

import numpy as np
import pytest

from feedline.compat import mxnet as mx
from support.mxnet import epoch
from support.records import MXNET

CASES = json.loads((MXNET / "cases.json").read_text())
RECORDS = json.loads((MXNET / "records.json").read_text())


def assert_close(got, want, most, rel, mean=None):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype == np.int64:
        np.testing.assert_array_equal(got, want)
        return
    got, want = got.astype(float), want.astype(float)
    np.testing.assert_allclose(got, want, rtol=rel, atol=most)
    if mean is not None and not rel:
        assert np.abs(got - want).mean() <= mean


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, tmp_path, monkeypatch):
    copied = "creates" in case and shutil.copytree(MXNET, tmp_path / "copy")
    monkeypatch.chdir(copied or MXNET)
    arguments = {k: tuple(v) if isinstance(v, list) else v for k, v in case["kwargs"].items()}
    iterator = getattr(mx.io, case["iterator"])(**arguments)
    epochs = [epoch(iterator) for _ in range(case["epochs"])]
    batches = [batch for batches in epochs for batch in batches]
    with np.load(MXNET / "expected" / f"{case['name']}.npz") as file:
        want, limit = dict(file), case["tolerance"]

    assert [n for n, batches in enumerate(epochs) for _ in batches] == want["epoch"].tolist()
    assert [batch.pad for batch in batches] == want["want_pad"].tolist()
    compared = np.arange(iterator.batch_size) < want["rows"][:, None]
    index = np.array([batch.index for batch in batches])
    assert index.dtype == np.uint64
    assert index[compared].tolist() == want["want_index"][compared].tolist()
    for name, most, mean in [
        ("data", limit["max_abs"], limit["mean_abs"]),
        ("label", limit["label_abs"], None),
    ]:
        arrays = [getattr(batch, name)[0] for batch in batches]
        got = np.array([array.asnumpy() for array in arrays])
        assert_close(got[compared], want[name][compared], most, limit["rel"], mean)
        (described,) = getattr(iterator, f"provide_{name}")
        assert described == (want[f"provide_{name}_name"], tuple(want[f"provide_{name}_shape"]))
        assert np.dtype(described.dtype) == want[f"provide_{name}_dtype"].item()
        for i, array in enumerate(arrays if f"{name}_indptr_0" in want else []):
            for part, stored in [("data", "values"), ("indices", "indices"), ("indptr", "indptr")]:
                got = getattr(array, part).asnumpy()
                assert_close(got, want[f"{name}_{stored}_{i}"], 0, limit["rel"])

    if copied:
        created, saved = (copied / case["creates"]).read_bytes(), want["mean_img"]
        mean = np.frombuffer(created, "<f4", saved.size, 72).reshape(saved.shape)
        assert_close(mean, saved, limit["max_abs"], 0)
        assert created[:36] == (MXNET / "mean_3x24x20.nd").read_bytes()[:36]


@pytest.mark.parametrize("name", RECORDS)
def test_records_round_trip(name, tmp_path):
    rec, idx = MXNET / name, (MXNET / name).with_suffix(".idx")
    reader = mx.recordio.MXIndexedRecordIO(idx, rec, "r")
    assert reader.idx == {entry["key"]: entry["offset"] for entry in RECORDS[name]}
    with mx.recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as writer:
        for key, entry in zip(reader.keys, RECORDS[name], strict=True):
            record = reader.read_idx(key)
            assert hashlib.sha256(record).hexdigest() == entry["sha256"]
            if "flag" in entry:
                header, payload = mx.recordio.unpack(record)
                assert (header.flag, header.id, header.id2) == (
                    entry["flag"],
                    entry["id"],
                    entry["id2"],
                )
                assert np.asarray(header.label).tolist() == entry["label"]
                image = mx.recordio.unpack_img(record)[1]
                assert (image is not None and list(image.shape)) == (
                    entry.get("unpack_img_shape") or False
                )
                record = mx.recordio.pack(header, payload)
            writer.write_idx(key, record)
    assert (tmp_path / "a.rec").read_bytes() == rec.read_bytes()
    assert (tmp_path / "a.idx").read_bytes() == idx.read_bytes()
