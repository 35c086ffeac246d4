"""Small data sets at the paths that the manual's code reads."""

import bz2
import gzip
import io
import json
import struct
import tarfile

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import soundfile

from support.images import encode, picture
from support.records import image_record, write_rec
from support.videos import write_video


def write_all(root):
    for write in (photos, pets, coco, yolo, containers, tables, digits, videos, rocal_media):
        for name, content in write(root):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def jpeg(seed, height=60, width=80):
    return encode(picture(height, width, seed), quality=95)


def photos(root):
    seeds = iter(range(1000))
    for folder, count in {
        "photos/train": 20,
        "photos/val": 4,
        "imagenet/train": 2,
        "train": 2,
    }.items():
        for name in ("cat", "dog", "owl"):
            for number in range(count):
                size = (80, 60) if number % 2 else (60, 80)
                yield f"{folder}/{name}/{number:03}.jpg", jpeg(next(seeds), *size)
    for number in range(3):
        yield f"scraped/{number}.jpg", jpeg(number)
        yield f"thumbnails/{number}.jpg", jpeg(number, 8, 8)
    yield "scraped/broken.jpg", "<!DOCTYPE html><html><body>Not found</body></html>"


def pets(root):
    stripes = np.broadcast_to(np.arange(64)[:, None] // 4 % 3, (48, 64, 1)).astype(np.uint8)
    for number in range(1, 5):
        depth = io.BytesIO()
        np.save(depth, np.full((48, 64), 10.0 + number))
        yield f"pets/images/{number:03}.jpg", jpeg(number, 48, 64)
        yield f"pets/masks/{number:03}_mask.png", encode(stripes, "PNG")
        yield f"pets/depth/{number:03}.npy", depth.getvalue()
    rows = "001,pug,3,0\n002,collie,5,1\n003,pug,1,1\n004,collie,2,2\n"
    yield "pets/train.csv", "id,breed,age,fold\n" + rows
    yield "pets/boxes.csv", "id,x,y,w,h,breed\n001,4,8,20,10,pug\n001,30,10,20,30,collie\n"


def coco(root):
    ids = range(1, 9)
    parts = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
    points = ["nose", *(f"{side}_{part}" for part in parts for side in ("left", "right"))]
    person = {
        "category_id": 1,
        "bbox": [10, 10, 40, 30],
        "iscrowd": 0,
        "segmentation": [[10, 10, 50, 10, 50, 40]],
        "keypoints": [20, 20, 2] * len(points),
    }
    content = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "height": 60, "width": 80} for n in ids],
        "annotations": [person | {"id": n, "image_id": n} for n in ids],
        "categories": [{"id": 1, "name": "person", "keypoints": points}],
    }
    for number in ids:
        yield f"coco/train2017/{number}.jpg", jpeg(number)
    for name in ("instances", "person_keypoints"):
        yield f"coco/annotations/{name}_train2017.json", json.dumps(content)


def yolo(root):
    yield "export/data.yaml", "train: train/images\nval: valid/images\nnames: [kite, bird]\n"
    for number, split in enumerate(["train"] * 4 + ["valid"] * 2):
        yield f"export/{split}/images/{number}.jpg", jpeg(number)
        yield f"export/{split}/labels/{number}.txt", f"{number % 2} 0.5 0.5 0.4 0.4\n"


def tar(members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def containers(root):
    write_rec(root / "train.rec", {n: image_record(n % 2, jpeg(n), n) for n in range(6)})
    for n in range(2):
        yield f"laion/{n}.tar", tar({f"{n}.jpg": jpeg(n), f"{n}.txt": b"photo %d" % n})


def tables(root):
    species = ["setosa", "versicolor", "virginica"]
    rows = [
        f"{n},{4.2 + n % 3 * 0.8:.1f},{2.6 + n % 2 * 0.8:.1f},{species[n % 3]}" for n in range(96)
    ]
    text = "\n".join(["id,length,width,species", *rows])
    parquet = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(io.BytesIO(text.encode())), parquet)
    yield "iris/train.csv", text
    yield "iris/test.csv", text
    yield "iris/train.parquet", parquet.getvalue()
    yield "a9a.bz2", bz2.compress(b"1 1:1 123:1\n-1 2:1\n")
    yield "a9a.t", "1 3:1\n-1 2:1\n"


def digits(root):
    images = struct.pack(">4I", 0x803, 2, 28, 28) + bytes(2 * 28 * 28)
    yield "train-images-idx3-ubyte.gz", gzip.compress(images)
    yield "train-labels-idx1-ubyte.gz", gzip.compress(struct.pack(">2I", 0x801, 2) + bytes(2))


def videos(root):
    for seed, name in enumerate(["dive/0", "dive/1", "jump/2", "jump/3"]):
        (path := root / f"kinetics/train/{name}.mp4").parent.mkdir(parents=True, exist_ok=True)
        write_video(path, 75, seed=seed)
    yield "kinetics/captions.csv", "file,caption\ndive/0,off a cliff\njump/2,over a bar\n"
    yield "kinetics/shard-0.tar", tar({"3.mp4": path.read_bytes(), "3.cls": b"1"})


def rocal_media(root):
    (root / "clips").mkdir()
    write_video(root / "clips/a.mp4", 12)
    for name, frames in {"go": 16000, "stop": 8000}.items():
        soundfile.write(out := io.BytesIO(), np.sin(np.arange(frames)) / 2, 16000, format="WAV")
        yield f"commands/{name}/0.wav", out.getvalue()
