"""Sequences are compared with a sequential decode, and with the operators' results on images."""

import shutil

import numpy as np
import pytest

from feedline import DataError
from feedline.compat.rocal import fn, types
from feedline.compat.rocal.plugin.pytorch import ROCALGenericIterator
from support.images import encode
from support.rocal import applied, difference, pipeline, write_pngs
from support.videos import scene, sequential, write_video


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    root = tmp_path_factory.mktemp("videos")
    for name, count in {"cat/a.mp4": 14, "dog/b.mkv": 9}.items():
        (root / name).parent.mkdir()
        write_video(root / name, count, seed=count, rate=30)
    return root


@pytest.fixture(scope="module")
def frames(videos):
    return sequential(videos / "cat/a.mp4"), sequential(videos / "dog/b.mkv")


def built(graph, batch_size=2, **options):
    with pipeline(batch_size, tensor_layout=types.NFHWC, **options) as pipe:
        outputs = graph()
        pipe.set_outputs(*outputs if isinstance(outputs, list) else [outputs])
    return pipe.build()


def epoch(pipe):
    """Each sequence's pixels, label and name, read as rocAL's own video iterator reads them."""
    rows = []
    while not pipe.is_empty():
        [tensor] = pipe.run()
        count, length, *image = tensor.dimensions()
        tensor.copy_data(out := np.empty((count * length, *image), tensor.dtype()))
        joined = pipe.get_image_name(pipe.get_image_name_length(lengths := np.empty(count, "i4")))
        names = [
            joined[end - n : end].decode() for n, end in zip(lengths, lengths.cumsum(), strict=True)
        ]
        rows += zip(out.reshape(count, length, *image), pipe.get_image_labels(), names, strict=True)
    pipe.rocal_reset_loaders()
    return rows


def names_of(pipe):
    return [name for _, _, name in epoch(pipe)]


def test_sequences_by_video_and_start_with_the_last_repeated(videos, frames):
    pipe = built(lambda: fn.readers.video(3, file_root=videos, step=4, stride=2), 3)
    assert pipe.get_remaining_images() == 6 and pipe.get_output_tensors()[0].layout() == "NFHWC"
    expected = [(0, 0), (0, 4), (0, 8), (1, 0), (1, 4), (1, 4)]
    for (pixels, label, name), (video, start) in zip(epoch(pipe), expected, strict=True):
        assert np.array_equal(pixels, frames[video][start : start + 5 : 2])
        assert (label, name) == (video, f"{video}#{['a.mp4', 'b.mkv'][video]}_{start}")


def test_the_shuffle_is_new_each_epoch_and_can_be_resumed(videos):
    def shuffled():
        return built(lambda: fn.readers.video(2, file_root=videos, step=0, random_shuffle=True), 1)

    pipe = shuffled()
    first, state, second = names_of(pipe), pipe.state_dict(), names_of(pipe)
    assert first != second and set(first) == set(second) and len(set(first)) == 7 + 4
    (resumed := shuffled()).load_state_dict(state)
    assert names_of(resumed) == second


def test_labels_of_each_kind_of_root(videos, tmp_path):
    def labels(root):
        return [
            label
            for _, label, _ in epoch(built(lambda: fn.readers.video(9, file_root=root, step=0), 1))
        ]

    for name in ("numbers/10/a.mp4", "numbers/7/a.mp4", "flat/x.MP4", "flat/y.mov"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(videos / "cat/a.mp4", tmp_path / name)
    assert labels(tmp_path / "numbers") == [10, 7]
    assert labels(tmp_path / "flat") == [0, 1]
    assert labels(videos / "dog/b.mkv") == [0]


@pytest.mark.parametrize(
    ("in_frames", "ranges"),
    [(True, ["3 6", "7", "0 15", "5 5"]), (False, ["0.09 0.21", "0.2333", "0 0.5", "0.2 0.2"])],
)
def test_a_list_with_ranges(videos, in_frames, ranges):
    paths = ["cat/a.mp4 5", f"{videos}/dog/b.mkv 6", "cat/a.mp4 7", "cat/a.mp4 8"]
    (listed := videos / "list.txt").write_text("\n".join(map("{} {}".format, paths, ranges)))
    with pytest.warns(UserWarning, match="line [34] is left out") as caught:
        pipe = built(lambda: fn.readers.video(2, in_frames, listed), 1)
    assert len(caught) == 2
    assert [row[1:] for row in epoch(pipe)] == [
        (5, "0#a.mp4_3"),
        (5, "0#a.mp4_4"),
        (6, "1#b.mkv_7"),
    ]


def test_file_list_may_have_any_name(videos, tmp_path):
    (listed := tmp_path / "train.list").write_text(f"{videos}/dog/b.mkv 6")
    assert names_of(built(lambda: fn.readers.video(9, file_list=listed), 1)) == ["0#b.mkv_0"]


@pytest.mark.parametrize(
    ("color", "layout", "reference"),
    [
        (types.BGR, "NFHWC", lambda x: x[..., ::-1]),
        (types.RGB_PLANAR, "NFCHW", lambda x: x.transpose(0, 3, 1, 2)),
        (types.GRAY, "NFCHW", lambda x: np.rint(x @ [0.299, 0.587, 0.114])[:, None]),
    ],
)
def test_image_types(videos, frames, color, layout, reference):
    [tensor] = built(lambda: fn.readers.video(2, file_root=videos, image_type=color)).run()
    assert (tensor.layout(), tensor.max_shape()) == (layout, [64, 48])
    assert difference(tensor.at(1), reference(frames[0][1:3])) <= (color == types.GRAY)


def test_video_resize_resizes_even_if_one_side_stays(videos, frames, tmp_path):
    [tensor] = built(lambda: fn.readers.video_resize(2, 30, 48, file_root=videos)[0]).run()
    root = write_pngs(tmp_path, frames[0][[3, 6]])
    expected = applied(root, lambda x: fn.resize(x, resize_width=30, resize_height=48), 2)
    assert np.array_equal(tensor.at(1), expected)


def test_a_sequence_has_one_set_of_random_values(tmp_path):
    still = scene(1)[0]
    write_pngs(tmp_path, [still] * 6)

    def graph():
        x = fn.readers.sequence_reader(tmp_path, 3, step=1)
        x = fn.resize(fn.snow(fn.brightness(fn.crop(x))), resize_width=20, resize_height=10)
        options = {"mirror": fn.random.coin_flip(), "std": [2], "output_dtype": types.FLOAT}
        return fn.crop_mirror_normalize(x, crop=(8, 16), output_layout=types.NFCHW, **options)

    [clips], labels = next(ROCALGenericIterator(built(graph, 4)))
    assert clips.shape == (4, 3, 3, 8, 16) and labels is None
    assert (clips == clips[:, :1]).all() and len({clip.numpy().tobytes() for clip in clips}) == 4


def test_rearranging_normalizing_and_converting(videos, frames):
    with pipeline(2) as pipe:
        x = pipe.rocalSequenceRearrange(fn.readers.video(3, file_root=videos), [2, 0, 0, 1])
        pipe.set_outputs(fn.flip(x, vertical=1), fn.normalize(x, axes=[0, 1, 2]))
    batches = ROCALGenericIterator(pipe, types.NFCHW, multiplier=[2, 2, 2])
    (flipped, normalized), _ = next(batches)
    expected = frames[0][[3, 1, 1, 2]].astype(float)
    assert np.array_equal(flipped[1], 2 * expected[:, ::-1].transpose(0, 3, 1, 2))
    centred = expected - expected.mean((0, 1, 2))
    assert difference(normalized[1].numpy(), centred / centred.std((0, 1, 2))) < 1e-5


def test_bad_videos_are_named_or_skipped(videos, tmp_path):
    def graph():
        return fn.readers.video(9, file_root=tmp_path, step=0)

    shutil.copy(videos / "cat/a.mp4", tmp_path / "b.mp4")
    (tmp_path / "a.mp4").write_bytes((videos / "cat/a.mp4").read_bytes()[:900])
    with pytest.raises(DataError, match=r"a\.mp4"):
        built(graph)
    pipe = built(graph, 1, on_error="skip")
    assert [row[1:] for row in epoch(pipe)] == [(1, "1#b.mp4_0")]
    assert [error.path for error in pipe.errors] == [str(tmp_path / "a.mp4")]
    write_video(tmp_path / "a.mp4", 9, (32, 32), rate=30)
    with pytest.raises(DataError, match=r"64 x 48 at 30 fps, but .* 32 x 32 .* fl\.VideoFolder"):
        built(graph)
    with pytest.raises(DataError, match="no clip with the 15 frames"):
        built(lambda: fn.readers.video(8, file_root=videos, stride=2))


def test_folders_of_frames(tmp_path):
    clips = {"b": scene(5), "a": scene(4, 20, 30), "": scene(3, seed=1)}
    for folder, images in clips.items():
        (tmp_path / folder).mkdir(exist_ok=True)
        for n, image in enumerate(images):
            (tmp_path / folder / f"{n}.png").write_bytes(encode(image, "PNG"))

    def graph(length=2):
        return fn.readers.sequence_reader(tmp_path, length, step=2, stride=2)

    [tensor] = built(graph, 4).run()
    tensor.copy_roi(rois := np.empty((4, 4), np.int32))
    assert tensor.dimensions() == [4, 2, 48, 64, 3] and rois[0].tolist() == [0, 0, 30, 20]
    expected = [
        np.pad(clips["a"][:3:2], [(0, 0), (0, 28), (0, 34), (0, 0)]),
        clips["b"][:3:2],
        clips["b"][2::2],
        clips[""][::2],
    ]
    assert all(np.array_equal(tensor.at(row), clip) for row, clip in enumerate(expected))
    with pytest.raises(DataError, match="it has 3 frames, fewer than sequence_length"):
        built(lambda: graph(4))
    (tmp_path / "b/4.png").write_bytes(b"<html>")
    with pytest.raises(DataError, match=r"b/4\.png"):
        built(graph, 4).run()
    (tmp_path / "b/4.png").rename(tmp_path / "b/10.png")
    with pipeline(1), pytest.warns(UserWarning, match="10 comes before 2"):
        graph()
