"""Sounds in every kind of source, and what a loader promises of any sample."""

import io
import json
import os
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import feedline as fl
from feedline import transforms as T
from support.archives import example, framed, write_tar
from support.servers import Gateway
from support.sounds import batch_of, encode, voice, write_sounds

RECIPE = [
    T.DecodeAudio(8000),
    T.AudioCrop(0.2),
    T.RandomGain(),
    T.RandomNoise(),
    T.LogMel(16),
    T.SpecAugment(freq_width=4),
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("sounds")


@pytest.fixture(scope="module")
def waves(root):
    return write_sounds(root)


@pytest.fixture(scope="module")
def paths(root, waves):
    return sorted(root.glob("*/*"))


def rows_of(batches):
    """Each real row's index and its unpadded bytes, in order."""
    return [
        (int(index), batch.audio[row, ..., : batch.length[row]].tobytes())
        for batch in batches
        for row, index in enumerate(batch.indices[: len(batch.indices) - batch.pad])
    ]


def assert_holds(source, waves):
    expected = [(index, wave.tobytes()) for index, wave in enumerate(waves)]
    loader = fl.Loader(source, T.DecodeAudio(16000), batch_size=5)
    assert rows_of(loader) == expected
    loader.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert_array_equal(source[3][0], waves[3])


def test_a_folder(root, waves):
    source = fl.AudioFolder(root)
    assert (source.classes, source.labels.tolist()) == (["hum", "song"], [0] * 6 + [1] * 6)
    assert repr(source) == "<AudioFolder: 12 sounds in 2 classes>"
    assert_holds(source, waves)
    assert_holds(fl.Typed(source, audio=fl.Audio()), waves)
    assert_holds(fl.Subset(source, range(2, 9)), waves[2:9])


def test_layouts_that_are_refused_name_a_line_for_sounds(tmp_path):
    write_sounds(tmp_path / "splits", 4, ["train/a", "train/b", "val/a", "val/b"])
    with pytest.raises(fl.DataError, match=r"open one, as in fl\.AudioFolder\("):
        fl.AudioFolder(tmp_path / "splits")
    write_sounds(tmp_path / "inner", 12, ["a/train", "a/val", "b/train", "b/val"])
    with pytest.raises(fl.DataError, match=r"as in fl.Files") as caught:
        fl.AudioFolder(tmp_path / "inner")
    line = caught.value.cause.partition("as in ")[2].partition(". To")[0]
    assert eval(line).classes == ["a", "b"]
    write_sounds(tmp_path, 2, ["flat"])
    (tmp_path / "flat/metadata.csv").write_text("file_name,label\n00.wav,dog\n01.flac,cat\n")
    with pytest.raises(fl.DataError, match=r"gives? the sounds no labels.*fl\.Table"):
        fl.AudioFolder(tmp_path / "flat")
    (tmp_path / "none").mkdir()
    with pytest.raises(fl.DataError, match="it holds no sounds"):
        fl.AudioFolder(tmp_path / "none")


def test_tables_and_files(root, paths, waves, tmp_path):
    lines = [f"{path.parent.name}/{path.name},{path.parent.name},{path.stem}" for path in paths]
    (table := tmp_path / "train.csv").write_text("\n".join(["file,kind,id", *lines]))
    assert_holds(fl.Table(table, root=root, audio=fl.Audio("file"), label=fl.Label("kind")), waves)
    assert_holds(fl.Table(table, root=root, audio=fl.Audio("{kind}/{id}.*")), waves)
    assert_holds(
        fl.Table({"audio": [w.tolist() for w in waves]}, audio=fl.Audio(rate=16000)), waves
    )
    assert_holds(fl.Files(root, audio=fl.Audio("{label}/{id}.*"), label=fl.Label()), waves)


def test_shards_local_and_remote(paths, waves, tmp_path):
    files = [path.read_bytes() for path in paths]
    members = {f"{n:02}.flac": data for n, data in enumerate(files)}
    write_tar(tmp_path / "a.tar", members.items())
    (tmp_path / "a.tfrecord").write_bytes(b"".join(framed(example(sound=data)) for data in files))
    cells = [{"bytes": data, "path": "x.wav"} for data in files]
    pq.write_table(pa.table({"sound": cells, "raw": files}), tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, data in members.items():
            archive.writestr(f"all/{name}", data)
            (tmp_path / name).write_bytes(data)
    assert_holds(fl.AudioFolder(tmp_path / "a.zip"), waves)
    with Gateway(tmp_path).running() as server:
        for at in (tmp_path, server.url):
            assert_holds(fl.WebDataset(f"{at}/a.tar", fields={"audio": fl.Audio("flac")}), waves)
            assert_holds(
                fl.TFRecord(f"{at}/a.tfrecord", fields={"audio": fl.Audio("sound")}), waves
            )
            for column in ("sound", "raw"):
                assert_holds(
                    fl.Parquet(f"{at}/a.parquet", fields={"audio": fl.Audio(column)}), waves
                )
            assert_holds(fl.Typed([f"{at}/{name}" for name in members], audio=fl.Audio(0)), waves)
        with pytest.raises(fl.DataError, match=r"gone\.wav: cannot be read"):
            batch_of([f"{server.url}/00.flac", f"{server.url}/gone.wav"])


def test_a_bad_member_of_a_shard_is_named(tmp_path):
    data = encode(voice(0.1))
    write_tar(tmp_path / "a.tar", {"good.wav": data, "cut.wav": data[:999]}.items())
    source = fl.WebDataset(tmp_path / "a.tar", fields={"audio": fl.Audio("wav")})
    with pytest.raises(fl.DataError, match=r"a\.tar, record cut: its header promises"):
        fl.Loader(source, batch_size=2).peek()


def test_a_hugging_face_column(paths, waves):
    import datasets

    cells = [{"bytes": path.read_bytes(), "path": path.name} for path in paths[:6]]
    cells += [{"bytes": None, "path": str(path)} for path in paths[6:]]
    features = datasets.Features({"audio": datasets.Audio()})
    table = pa.table({"audio": cells}).cast(features.arrow_schema)
    dataset = datasets.Dataset(table, datasets.DatasetInfo(features=features))
    assert_holds(fl.Table(dataset, audio=fl.Audio()), waves)
    undecoded = dataset.cast_column("audio", datasets.Audio(decode=False))
    assert_holds(fl.Typed(undecoded, audio=fl.Audio()), waves)


def test_joined_sources_and_streams(root, waves):
    arrays = fl.Typed([((w, 16000), 0) for w in waves], audio=fl.Audio(0), label=fl.Label(1))
    assert_holds(fl.Concat([fl.AudioFolder(root), arrays]), waves * 2)
    stream = fl.Typed(({"audio": wave} for wave in waves), audio=fl.Audio(rate=16000))
    assert [data for _, data in rows_of(fl.Loader(stream, batch_size=5))] == list(map(bytes, waves))


def test_the_same_bytes_at_any_threads_batch_size_and_rank(root, waves):
    def loader(**options):
        return fl.Loader(fl.AudioFolder(root), RECIPE, **{"shuffle": True, "seed": 3} | options)

    first = loader(batch_size=12, threads=1, prefetch=0)
    expected = rows_of(first)
    assert rows_of(loader(batch_size=5, threads=4)) == expected
    shares = [rows_of(loader(batch_size=2, rank=rank, world_size=3)) for rank in range(3)]
    assert sorted(row for share in shares for row in share) == sorted(expected)
    assert not set(expected) & {*rows_of(first), *rows_of(loader(batch_size=12, seed=4))}
    stats = first.stats()
    assert stats.batches == 2 and min(stats.reading, stats.decoding, stats.transforming) > 0


def test_resuming(root, waves, tmp_path):
    def loader(folder, **options):
        return fl.Loader(fl.AudioFolder(folder), RECIPE, shuffle=True, **options)

    batches = iter(running := loader(root, batch_size=4))
    next(batches)
    state = running.state_dict()
    resumed = loader(root, batch_size=3)
    resumed.load_state_dict(state)
    assert rows_of(resumed) == rows_of(batches)
    write_sounds(tmp_path)
    for path in tmp_path.glob("*/*"):
        path.write_bytes(encode(voice(0.1)))
    with pytest.raises(ValueError, match="state"):
        loader(tmp_path, batch_size=4).load_state_dict(state)


def test_a_file_that_changes_between_epochs_is_read_anew(tmp_path):
    write_sounds(tmp_path, 2)
    loader = fl.Loader(source := fl.AudioFolder(tmp_path), batch_size=2)
    list(loader)
    with io.FileIO(source.keys[1], "w") as file:
        file.write(encode(voice(0.5)))
    assert next(iter(loader)).length[1] == 8000


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_loads_too(root, waves):
    loader = fl.Loader(fl.AudioFolder(root), batch_size=2)
    running = iter(fl.Loader(fl.AudioFolder(root), batch_size=1, endless=True))
    next(running)
    if not (child := os.fork()):
        try:
            os._exit([data for _, data in rows_of(loader)] != list(map(bytes, waves)))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_ctrl_c_ends_a_loader(root, waves):
    script = """
import sys, feedline as fl
for step, _ in enumerate(fl.Loader(fl.AudioFolder(sys.argv[1]), batch_size=5, endless=True)):
    if step == 1:
        print(flush=True)
"""
    command = [sys.executable, "-c", script, root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith(b"KeyboardInterrupt\n")


def test_no_descriptor_stays_open(tmp_path):
    files = [encode(voice(0.2), format=each) for each in ("WAV", "FLAC", "MP3", "OGG")]
    files += [data[:-99] for data in files] + [b"junk" * 99]
    for number, data in enumerate(list(files)):
        files.append(tmp_path / str(number))
        files[-1].write_bytes(data)
    counts = []
    for _ in range(3):
        batch_of(files, on_error="skip", cache_dir=False)
        counts.append(len(os.listdir("/proc/self/fd")))  # noqa: PTH208
    assert counts[2] <= counts[0]


def test_views_each_have_their_own_window(waves):
    views = T.Views(short=T.AudioCrop(0.05, start=0.01), mel=T.On("audio", T.LogMel(8)))
    batch = batch_of(waves[:3], [T.AudioCrop(0.1, start=0), views], 16000)
    assert_array_equal(batch.audio.short, [wave[160:960] for wave in waves[:3]])
    alone = batch_of(waves[:3], [T.AudioCrop(0.1, start=0), T.LogMel(8)], 16000)
    assert_array_equal(batch.audio.mel, alone.audio)
    assert (batch.length.short.tolist(), batch.length.mel.tolist()) == ([800] * 3, [11] * 3)


def test_functions_get_a_sound_without_its_padding(waves):
    steps = [T.AudioCrop(1), T.On("audio", lambda wave: wave[::2]), T.RandomGain((0, 0))]
    batch = batch_of(waves[:3], steps, 16000)
    assert rows_of([batch]) == [(n, wave[::2].tobytes()) for n, wave in enumerate(waves[:3])]
    steps = [T.LogMel(8), T.On("audio", lambda mel: mel - mel.mean(axis=1, keepdims=True))]
    batch = batch_of(waves[:3], [*steps, T.Map(audio=lambda all_: all_.swapaxes(1, 2))], 16000)
    assert batch.audio.shape == (3, batch.length.max(), 8)
    assert abs(batch.audio.sum(axis=1)).max() < 1e-3


def test_length_groups_pad_little_and_resume_on_other_ranks():
    lengths = np.random.default_rng(0).integers(1, 400, 203)
    sounds = [(np.ones(length),) for length in lengths] + [(None,), (b"junk",)]
    source = fl.Typed(sounds, audio=fl.Audio(0, rate=100))
    sampler = fl.LengthGroups(source, 8, pool=10, seed=1)
    assert_array_equal(sampler.lengths, [*lengths / 100, 0, 0])
    batches = sampler(0)
    assert sorted(np.concatenate(batches)) == list(range(205))
    assert sorted(map(len, batches))[1] == 8
    longest = [sampler.lengths[batch].max() for batch in batches]
    assert np.dot(longest, list(map(len, batches))) < 1.15 * sampler.lengths.sum()
    assert longest[:10] != sorted(longest[:10])
    assert len({*map(frozenset, batches)} & {*map(frozenset, sampler(1))}) < 3

    def loader(sampler=sampler, **options):
        steps = T.RandomGain()
        return fl.Loader(source, steps, batch_size=8, sampler=sampler, on_error="skip", **options)

    expected = rows_of(loader())
    running = iter(first := loader())
    done = rows_of([next(running), next(running), next(running)])
    ranks = [loader(rank=rank, world_size=2) for rank in range(2)]
    for each in ranks:
        each.load_state_dict(first.state_dict())
    shares = [list(each) for each in ranks]
    assert len(shares[0]) == len(shares[1])
    assert sorted(done + rows_of(shares[0] + shares[1])) == sorted(expected)
    other = fl.LengthGroups(source, 8, pool=10, seed=1, lengths=np.arange(205))
    with pytest.raises(ValueError, match="LengthGroups"):
        loader(other).load_state_dict(first.state_dict())
