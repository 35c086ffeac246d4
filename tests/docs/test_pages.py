"""Each page's Python blocks run in order, on small files with the names that they use."""

import bz2
import gzip
import io
import json
import re
import shutil
import struct
import tarfile
import threading
import types
from pathlib import Path

import numpy as np
import pytest
import torch

import feedline as fl
from feedline import transforms as T
from support.images import encode, picture, write_folder
from support.records import image_record, write_rec

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
JPEG = encode(picture(60, 80))


def blocks_of(page):
    if page.name == "cli.md":  # which has a test of its own
        return []
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("docs")
    for name in ("imagenet/train", "photos", "train"):
        write_folder(root / name, 12)
    (root / "thumbnails").mkdir()
    for seed in range(2):
        (root / f"thumbnails/{seed}.jpg").write_bytes(encode(picture(8, 8, seed)))
    for name in ("train", "more", "new"):
        write_rec(root / f"{name}.rec", {i: image_record(i % 2, JPEG, i) for i in range(6)})

    (root / "pairs").mkdir()
    for number in range(2):
        (root / f"pairs/{number}.jpg").write_bytes(JPEG)
        (root / f"pairs/{number}.png").write_bytes(
            encode(picture(60, 80)[..., :1].repeat(3, 2), "PNG")
        )
        np.save(root / f"pairs/{number}.npy", np.ones((60, 80)))

    (root / "laion").mkdir()
    with tarfile.open(root / "laion/0.tar", "w") as tar:
        for name, data in {"a.jpg": JPEG, "a.txt": b"a caption"}.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))

    for folder in ("coco/train2017", "coco/annotations"):
        (root / folder).mkdir(parents=True)
    (root / "coco/train2017/a.jpg").write_bytes(JPEG)
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 30], "iscrowd": 0}
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": 60, "width": 80}],
        "annotations": [box | {"segmentation": [[10, 10, 50, 10, 50, 40]], "area": 600}],
        "categories": [{"id": 1, "name": "kite"}],
    }
    (root / "coco/annotations/instances_train2017.json").write_text(json.dumps(coco))

    (root / "train.csv").write_text("id,length,species\n1,5.1,setosa\n2,6.3,virginica\n")
    shutil.copy(root / "train.csv", root / "test.csv")
    (root / "a9a.t").write_text("1 1:1 3:1\n-1 2:1\n")
    (root / "a9a.bz2").write_bytes(bz2.compress((root / "a9a.t").read_bytes()))
    digits = struct.pack(">4I", 0x803, 2, 28, 28) + bytes(2 * 28 * 28)
    (root / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(digits))
    labels = struct.pack(">2I", 0x801, 2) + bytes(2)
    (root / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    return root


def readers_names():
    """What the pages take for granted."""
    source, recipe = fl.ImageFolder("photos"), [T.Resize((8, 8)), T.ToTensor()]
    loader = fl.Loader(source, recipe, batch_size=4, on_error="skip")
    images = np.zeros((2, 8, 8, 3), np.uint8)
    return {
        "fl": fl,
        "T": T,
        "np": np,
        "torch": torch,
        "threading": threading,
        "source": source,
        "recipe": recipe,
        "transforms": recipe,
        "loader": loader,
        "images": images,
        "labels": np.arange(2),
        "out": np.empty((2, 3, 8, 8), np.float32),
        "mean": np.ones(3),
        "std": np.ones(3),
        **dict.fromkeys(["rows", "a", "b", "c"], np.zeros((4, 2))),
        "checkpoint": {"loader": loader.state_dict()},
        "model": lambda images: images.mean((2, 3)),
        "table": [types.SimpleNamespace(jpeg_bytes=JPEG, label=0)],
        "camera": [(list(images), [0, 1])],
    }


@pytest.mark.parametrize("page", [*filter(blocks_of, PAGES)], ids=lambda page: page.name)
def test_the_code_runs(page, files, monkeypatch):
    monkeypatch.chdir(files)
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda totals: None)
    names, own = {}, {}
    if page.name == "gpu.md" and not torch.cuda.is_available():
        monkeypatch.setenv("FEEDLINE_GPU_EMULATE", "1")
        own = {"source": fl.ImageFolder("thumbnails")}  # the interpreter is slow
    for block in blocks_of(page):
        names |= readers_names() | own
        assert "://" not in block, "a block that runs must not reach for the network"
        exec(compile(block.replace("90):", "2):"), page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
