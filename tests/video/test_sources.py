"""Videos in folders, tables and shards, near and far, and through the command line."""

import io
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from PIL import Image

import feedline as fl
from feedline import transforms as T
from feedline._codecs.video import opening
from support.command import run_command
from support.images import encode, picture
from support.servers import Gateway
from support.videos import packets_of, sequential, write_video

CLIP = T.Clip(3, stride=5, start=9)


@pytest.fixture(scope="module")
def clips(classes):
    """The files in the order of a VideoFolder, and what CLIP keeps of each."""
    paths = sorted(classes.glob("*/*"))
    return paths, [sequential(path)[[9, 14, 19]] for path in paths]


def require_clips(source, expected, **options):
    (batch,) = fl.Loader(source, CLIP, batch_size=9, layout="NHWC", ragged=True, **options)
    assert len(batch.video) == len(expected)
    for found, wanted in zip(batch.video, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
    return batch


def write_shard(path, videos, mode="w"):
    with tarfile.open(path, mode) as tar:
        for number, video in enumerate(videos):
            for ending, data in {"mp4": video.read_bytes(), "cls": b"%d" % number}.items():
                member = tarfile.TarInfo(f"{number}.{ending}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return path


def test_a_folder(classes, clips):
    source = fl.VideoFolder(classes)
    assert (source.classes, source.keys) == (["dive", "jump"], list(map(str, clips[0])))
    assert require_clips(source, clips[1]).label.tolist() == [0, 0, 0, 1, 1]
    assert source.sizes.tolist() == [list(clip.shape[1:3]) for clip in clips[1]]
    np.testing.assert_array_equal(source[3][0], sequential(clips[0][3]))
    both = fl.Concat([fl.Subset(source, [4]), fl.Subset(source, [0, 1])])
    require_clips(both, [clips[1][at] for at in (4, 0, 1)])


def test_a_folder_is_refused_in_its_own_words(classes, folder, tmp_path):
    with pytest.raises(fl.DataError, match="it holds no videos"):
        fl.VideoFolder(folder)
    for split in ("train", "val"):
        shutil.copytree(classes, tmp_path / split)
    with pytest.raises(fl.DataError, match=r"splits, not classes; open one, as in fl\.VideoFolder"):
        fl.VideoFolder(tmp_path)
    shutil.rmtree(tmp_path / "val/dive")
    assert fl.open(tmp_path, split="val").labels.tolist() == [1, 1]


def test_tables_files_and_lists(classes, clips, tmp_path):
    paths, expected = clips
    (table := tmp_path / "list.csv").write_text("file\n" + "".join(f"{p}\n" for p in paths))
    require_clips(fl.Table(table, video=fl.Video("file")), expected)
    in_mp4 = [clip for path, clip in zip(paths, expected, strict=True) if path.suffix == ".mp4"]
    require_clips(fl.Files(classes, video=fl.Video("{label}/*.mp4"), label=fl.Label()), in_mp4)
    rows = [{"clip": {"bytes": path.read_bytes(), "path": path.name}} for path in paths]
    require_clips(fl.Typed(rows, video=fl.Video("clip")), expected)
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    require_clips(fl.Parquet(tmp_path / "a.parquet", fields={"video": fl.Video("clip")}), expected)
    require_clips(fl.Typed(iter(paths), video=fl.Video(0)), expected)
    archive = shutil.make_archive(tmp_path / "all", "zip", classes)
    require_clips(fl.VideoFolder(archive), expected)
    with pytest.raises(ValueError, match=r"declare frames that are decoded already.* as fl\.Image"):
        require_clips(fl.Typed(expected, video=fl.Video(0)), expected)


@pytest.mark.parametrize(("name", "mode"), [("a.tar", "w"), ("a.tgz", "w:gz")])
def test_shards(clips, tmp_path, name, mode):
    stream = write_video(tmp_path / "a.ts")
    shard = write_shard(tmp_path / name, [*clips[0], stream], mode)
    source = fl.WebDataset(shard, fields={"video": fl.Video("mp4"), "label": "cls"})
    require_clips(source, [*clips[1], sequential(stream)[[9, 14, 19]]])
    loader = fl.Loader(source, CLIP, batch_size=2)
    loader.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match=r'fields=\{"video": fl\.Video\("mp4"\)\}'):
        fl.Loader(fl.WebDataset(shard), CLIP, batch_size=2)


@pytest.mark.parametrize("largest_kept", [0, 1 << 20])
def test_remote_files_are_read_in_part_once_indexed(tmp_path, monkeypatch, largest_kept, forget):
    monkeypatch.setattr(opening, "_LARGEST_KEPT", largest_kept)
    paths = [write_video(tmp_path / name, 100) for name in ("a.mp4", "b.ts")]
    expected = [sequential(path)[[9, 14, 19]] for path in paths]
    write_shard(tmp_path / "a.tar", paths)
    with Gateway(tmp_path).running() as server:
        shards = fl.WebDataset(f"{server.url}/a.tar", fields={"video": fl.Video("mp4")})
        require_clips(shards, expected)
        listed = fl.Typed([f"{server.url}/{path.name}" for path in paths], video=fl.Video(0))
        require_clips(listed, expected)
        forget()
        before = server.sent
        np.testing.assert_array_equal(
            fl.decode_video(f"{server.url}/a.mp4", [14]), expected[0][1:2]
        )
        assert 0 < server.sent - before < paths[0].stat().st_size / 4
        with pytest.raises(fl.DataError, match=r"none\.mp4: no such file"):
            require_clips(fl.Typed([f"{server.url}/none.mp4"], video=fl.Video(0)), [])


def test_frames_as_samples(clips):
    paths = clips[0][1:4]
    frames = [sequential(path) for path in paths]
    source = fl.VideoFrames(paths)
    assert (len(source), source.lengths.tolist()) == (92, [24, 28, 40])
    loader = fl.Loader(source, batch_size=23, shuffle=True, layout="NHWC")
    seen = set()
    for images, files, numbers in loader:
        np.testing.assert_array_equal(
            images, [frames[f][n] for f, n in zip(files, numbers, strict=True)]
        )
        seen |= {(source.files[f], n) for f, n in zip(files, numbers, strict=True)}
    assert seen == set(source.keys)
    loader.load_state_dict(loader.state_dict())

    clip, file, frame = fl.VideoFrames(paths, [-2, 0, 3])[25]
    assert (file, frame) == (1, 1)
    np.testing.assert_array_equal(clip, frames[1][[0, 1, 4]])
    inner = fl.VideoFrames(paths, [-20, 6], step=5, ends="drop")
    assert [(Path(file).stem, at) for file, at in inner.keys] == [
        *[("4", 20), ("1", 20), ("1", 25), ("1", 30)]
    ]
    np.testing.assert_array_equal(fl.Concat([inner, inner])[7][0], frames[2][[10, 36]])


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    root = tmp_path_factory.mktemp("sounds")
    for number, name in enumerate(["no/a.wav", "no/b.flac", "yes/c.wav"]):
        (root / name).parent.mkdir(exist_ok=True)
        soundfile.write(root / name, np.sin(np.arange(4000 * (number + 1)) / (number + 2)), 8000)
    return root


def test_open_tells_the_media(classes, clips, sounds, tmp_path):
    assert type(fl.open(classes)) is type(fl.open(classes / "dive")) is fl.VideoFolder
    assert type(fl.open(sounds)) is type(fl.open(sounds / "no")) is fl.AudioFolder
    require_clips(fl.open(classes / "dive/*.mp4"), clips[1][:3])
    assert fl.open(sounds / "no/a.wav").schema == {"audio": fl.Audio(0)}
    (root := shutil.copytree(classes, tmp_path / "a")).joinpath("cover.jpg").write_bytes(
        encode(picture(8, 8))
    )
    (root / "notes.txt").write_text("filmed in May")
    assert len(fl.open(root)) == 5
    shutil.copy(sounds / "no/a.wav", root / "dive")
    with pytest.raises(fl.DataError, match="both videos and sounds; choose with fl"):
        fl.open(root)


def test_info(capsys, classes, clips, sounds, tmp_path):
    found = run_command(capsys, "info", classes, "--json").json
    assert found["video"]["frames"] == {"min": 24, "median": 30, "max": 40}
    assert (found["video"]["encoding"], found["video"]["rate"]["max"]) == ({"h264": 5}, 25)
    assert "0.96 to 1.6, median 1.2" in run_command(capsys, "info", classes).out
    found = run_command(capsys, "info", sounds, "--json").json
    assert found["audio"]["seconds"] == {"min": 0.5, "median": 1, "max": 1.5}
    for path in (classes, sounds, write_shard(tmp_path / "a.tar", clips[0][:1])):
        exec(run_command(capsys, "info", path, "--json").json["python"], names := {})
        assert len(names["label"]) == len(names["source"])


def test_check(capsys, classes, sounds, tmp_path):
    assert [run_command(capsys, "check", root).code for root in (classes, sounds)] == [0, 0]
    root = shutil.copytree(classes, tmp_path / "videos")
    shutil.copy(root / "dive/0.mp4", root / "jump/copy.mp4")
    position, size, _ = packets_of(path := root / "jump/3.mp4")[24]
    data = path.read_bytes()
    path.write_bytes(
        data[: position + size // 2] + b"\xff" * 99 + data[position + size // 2 + 99 :]
    )
    found = run_command(capsys, "check", root, "--json").json
    assert [(e["path"], e["cause"]) for e in found["damaged"]] == [
        (str(path), "frame 24 is damaged")
    ]
    assert (len(found["duplicates"]), len(found["label_faults"])) == (1, 1)
    root = shutil.copytree(sounds, tmp_path / "sounds")
    (root / "no/b.flac").write_bytes((sounds / "no/b.flac").read_bytes()[:-99])
    assert len(run_command(capsys, "check", root, "--json").json["damaged"]) == 1


@pytest.mark.parametrize("options", [[], ["-t", "none"]])
def test_preview(capsys, classes, sounds, tmp_path, options):
    for root, tiles in ((classes, 2), (sounds, 1)):
        output = tmp_path / "sheet.png"
        outcome = run_command(capsys, "preview", root, "--output", output, "--columns", 1, *options)
        assert (outcome.code, outcome.err) == (0, "")
        with Image.open(output) as sheet:
            assert sheet.width == 8 + 232 * tiles
            assert np.asarray(sheet)[8:100, 8:100].std() > 10
