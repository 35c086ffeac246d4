import collections
import gzip
import io
import json
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline._runtime.workers import Workers
from support.archives import image_files, labelled, write_tar
from support.images import reference

IMAGES = image_files(6)


def whole(source):
    return next(iter(fl.Loader(source, batch_size=len(source))))


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize("suffix", [".tar", ".tgz"])
@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_in_every_format(tmp_path, format, suffix):
    folder = "é.v2/" + "long" * 30
    members = [(f"./{folder}/{name}", content) for name, content in labelled(IMAGES)]
    source = fl.WebDataset(write_tar(tmp_path / f"a{suffix}", members, format))
    assert source.keys == [f"{folder}/{i:04}" for i in range(6)]
    assert source.sizes.tolist() == [[24, 32]] * 6
    for i, (image, label) in enumerate(source):
        assert np.array_equal(image, reference(IMAGES[i])) and label == i % 5


def test_local_images_are_byte_ranges(tmp_path):
    source = fl.WebDataset(write_tar(tmp_path / "a.tar", labelled(IMAGES)))
    assert not source.read(np.arange(6), Workers())["image"].in_memory


@given(st.permutations(labelled(IMAGES)))
def test_members_in_any_order(tmp_path, members):
    source = fl.WebDataset(write_tar(tmp_path / "a.tar", members))
    assert source.keys == list(dict.fromkeys(name[:4] for name, _ in members))
    assert source.labels.tolist() == [int(key) % 5 for key in source.keys]
    assert np.array_equal(source[3][0], reference(IMAGES[int(source.keys[3])]))


def test_captions_and_json(tmp_path):
    members = [("a.JPG", IMAGES[0]), ("a.txt", "café".encode()), ("a.json", b'{"kind": "owl"}')]
    members += [
        ("b.png", IMAGES[3]),
        ("b.txt", "ü".encode("utf-16")),
        ("b.json", b'{"kind": "ant"}'),
    ]
    path = write_tar(tmp_path / "a.tar", members)
    batch = whole(fl.WebDataset(path))
    _, texts = batch
    assert texts == ["café", "ü"] and batch.json == [{"kind": "owl"}, {"kind": "ant"}]
    source = fl.WebDataset(path, fields={"image": "jpg;png", "label": "json:kind"})
    assert source.classes == ["ant", "owl"] and source.labels.tolist() == [1, 0]
    with pytest.raises(fl.DataError, match=r"no sample has webp for the field 'image'; found: jpg"):
        fl.WebDataset(path, fields={"image": "webp"})
    with pytest.raises(ValueError, match="cannot be called 'pad'"):
        fl.WebDataset(path, fields={"pad": "txt"})


def test_the_first_alternative_wins(tmp_path):
    path = write_tar(tmp_path / "a.tar", [("a.jpg", IMAGES[0]), ("a.png", IMAGES[3])])
    for stored, image in (("jpg;png", IMAGES[0]), ("png;jpg", IMAGES[3])):
        assert np.array_equal(fl.WebDataset(path, fields={"image": stored})[0][0], reference(image))


def test_arrays_and_other_members(tmp_path):
    members = [
        member
        for i in range(3)
        for member in [
            (f"{i}.x.npy", npy(np.full((2, 3), i, ">f4"))),
            (f"{i}.y.npy", npy(np.arange(i + 1))),
            (f"{i}.pickle", b"never loaded"),
            (f"{i}.cls", b"0.5 %d" % i),
        ]
    ]
    batch = whole(fl.WebDataset(write_tar(tmp_path / "a.tar", members)))
    assert batch["x.npy"].shape == (3, 2, 3) and batch["x.npy"][:, 0, 0].tolist() == [0, 1, 2]
    assert [row.tolist() for row in batch["y.npy"]] == [[0], [0, 1], [0, 1, 2]]
    assert batch.pickle == [b"never loaded"] * 3
    assert batch.label.tolist() == [[0.5, 0], [0.5, 1], [0.5, 2]]


def test_arrays_of_objects_are_refused(tmp_path):
    source = fl.WebDataset(write_tar(tmp_path / "a.tar", [("a.npy", npy(np.array([{}])))]))
    with pytest.raises(fl.DataError, match=r"record a: .*pickled objects"):
        source[0]


def test_links_stay_inside_the_archive(tmp_path):
    (tmp_path / "outside.jpg").write_bytes(IMAGES[1])
    outside = str(tmp_path / "outside.jpg")
    members = [("a.jpg", IMAGES[0]), ("a.cls", b"7")]
    members += [(f"b.{x}", {"type": tarfile.LNKTYPE, "linkname": f"a.{x}"}) for x in ("jpg", "cls")]
    members += [("c.jpg", {"type": tarfile.SYMTYPE, "linkname": outside}), ("c.cls", b"1")]
    members += [("d.jpg", {"type": tarfile.LNKTYPE, "linkname": outside}), ("d.cls", b"1")]
    source = fl.WebDataset(write_tar(tmp_path / "a.tar", members))
    assert np.array_equal(source[1][0], reference(IMAGES[0])) and source[1][1] == 7
    for index in (2, 3):
        with pytest.raises(fl.DataError, match="it has no image"):
            source[index]


def test_clutter_is_left_out(tmp_path):
    clutter = [
        ("README.md", b"hi"),
        ("._0000.jpg", b"?"),
        ("__MACOSX/a.jpg", b""),
        ("LICENSE", b""),
    ]
    with pytest.warns(UserWarning, match="1 entries such as 'README'") as caught:
        source = fl.WebDataset(write_tar(tmp_path / "a.tar", clutter + labelled(IMAGES)))
    assert len(source) == 6 and caught[0].filename == __file__


def test_a_stray_image_does_not_hide_the_samples(tmp_path):
    members = [("cover.jpg", IMAGES[0])] + [(f"{i}.wav", b"RIFF") for i in range(9)]
    with pytest.raises(fl.DataError, match="9 entries such as '0' have no image"):
        fl.WebDataset(write_tar(tmp_path / "a.tar", members))


def test_clutter_among_arrays(tmp_path):
    members = [("README.md", b"hi"), ("a.npy", npy(np.eye(2))), ("b.npy", npy(np.eye(2)))]
    with pytest.warns(UserWarning, match="have no npy and no label"):
        source = fl.WebDataset(write_tar(tmp_path / "a.tar", members))
    assert whole(source).npy.shape == (2, 2, 2)


def test_an_image_with_a_longer_extension(tmp_path):
    path = write_tar(tmp_path / "a.tar", [("a.input.jpg", IMAGES[0]), ("a.cls", b"3")])
    image, label = fl.WebDataset(path)[0]
    assert np.array_equal(image, reference(IMAGES[0])) and label == 3
    write_tar(path, [(f"a.{i}.jpg", b"") for i in range(300)])
    with pytest.raises(fl.DataError, match="300 other fields"):
        fl.WebDataset(path, key_end="first_dot")


@pytest.mark.parametrize("suffix", [".tar", ".tgz"])
def test_joined_archives(tmp_path, suffix):
    path = write_tar(tmp_path / f"a{suffix}", labelled(IMAGES))
    path.write_bytes(path.read_bytes() * 2)
    source = fl.WebDataset(path)
    assert len(source) == 12 and np.array_equal(source[11][0], reference(IMAGES[5]))


def test_bad_samples_are_named_and_skipped(tmp_path):
    members = dict(labelled(image_files(40))) | {"0002.jpg": b"<html>", "0004.cls": b"four"}
    del members["0007.cls"]
    source = fl.WebDataset(write_tar(tmp_path / "a.tar", members.items()))
    with pytest.raises(fl.DataError, match=r"a\.tar, record 0004: its label"):
        source[4]
    loader = fl.Loader(source, batch_size=8, on_error="skip")
    seen = [i for batch in loader for i in batch.indices[: 8 - batch.pad].tolist()]
    assert seen == [i for i in range(40) if i not in (2, 4, 7)]
    assert sorted(error.record for error in loader.errors) == ["0002", "0004", "0007"]


@pytest.mark.parametrize("suffix", [".tar", ".tgz"])
def test_every_cut_is_refused(tmp_path, suffix):
    path = write_tar(tmp_path / f"a{suffix}", labelled(IMAGES[:2]))
    data = path.read_bytes()
    used = len(data.rstrip(b"\0")) if suffix == ".tar" else len(data) - 1
    for length in [*range(512, used, 128), used]:
        path.write_bytes(data[:length])
        with pytest.raises(fl.DataError, match=rf"a\{suffix}: .*cut short.* byte \d"):
            fl.WebDataset(path)


def test_a_damaged_header_does_not_end_the_archive(tmp_path):
    path = write_tar(tmp_path / "a.tar", labelled(IMAGES))
    data = bytearray(path.read_bytes())
    data[1024 + 3] ^= 1
    path.write_bytes(data)
    with pytest.raises(fl.DataError, match="the header at byte 1,024 is damaged"):
        fl.WebDataset(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"a text" * 200, "not a tar archive"), (bytes(10240), "no samples")],
    ids=["empty", "html", "zeros"],
)
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "a.tar").write_bytes(content)
    with pytest.raises(fl.DataError, match=cause):
        fl.WebDataset(tmp_path / "a.tar")


def test_a_huge_member_is_refused_before_it_is_read(tmp_path):
    info = tarfile.TarInfo("a.jpg")
    info.size = 1 << 40
    (tmp_path / "a.tgz").write_bytes(gzip.compress(info.tobuf(tarfile.GNU_FORMAT)))
    with pytest.raises(fl.DataError, match="the limit is 2,147,483,647"):
        fl.WebDataset(tmp_path / "a.tgz")


@pytest.mark.parametrize("suffix", [".tar", ".tgz"])
def test_a_damaged_archive_is_refused_or_read_rightly(tmp_path, suffix):
    members = [("é" * 60 + name, content) for name, content in labelled(IMAGES[:2])]
    sound = write_tar(tmp_path / f"sound{suffix}", members).read_bytes()
    places = set(range(min(len(sound), 6000)))
    if suffix == ".tar":  # which has no checksum over the contents of its members
        with tarfile.open(tmp_path / "sound.tar") as tar:
            for member in tar:
                places -= set(range(member.offset_data, member.offset_data + member.size))
    rng, outcomes = np.random.default_rng(0), collections.Counter()
    for place in [4, *rng.choice(sorted(places), 120, replace=False)]:  # byte 4 is gzip's time
        content = bytearray(sound)
        content[place] ^= int(rng.integers(1, 256))
        (path := tmp_path / f"{place}{suffix}").write_bytes(content)
        try:
            samples = list(fl.WebDataset(path, fields={"image": "jpg", "label": "cls"}))
        except fl.DataError:
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        assert [label for _, label in samples] == [0, 1], place
        for (image, _), data in zip(samples, IMAGES, strict=False):
            np.testing.assert_array_equal(image, reference(data))
    assert outcomes.keys() == {"refused", "read"}


def test_other_peoples_archives(test_data):
    listed = json.loads((test_data / "wild/other.json").read_text())
    archives = [facts for facts in listed if facts["file"].startswith("webdataset/")]
    assert archives
    for facts in archives:
        path = test_data / "wild" / facts["file"]
        source = fl.WebDataset(path)
        assert (len(source), source.keys[0]) == (facts["samples"], facts["first_key"])
        lengths = collections.Counter()
        stored = fl.WebDataset(path, fields={f"raw {name}": name for name in facts["fields"]})
        for name, entries in stored._entries.items():
            lengths[name] = entries[:, 2].sum()
        assert lengths.total() == facts["payload_bytes"]
        if "png" in facts:
            assert source.labels.sum() == facts["cls_sum"]
            assert whole(source).image[:, 0].sum() == facts["png_pixel_sum"]
        else:
            with tarfile.open(path) as tar:
                texts = [gzip.decompress(tar.extractfile(m).read()) for m in tar if m.isfile()]
            assert whole(source).text == [text.decode() for text in texts]
