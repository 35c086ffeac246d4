"""Which frames a clip has, and what the transforms and the loader make of them."""

import itertools
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import transforms as T
from support.processes import run_python
from support.videos import packets_of, sequential, write_video, x264

TRAIN = [T.Clip(4, stride=3), T.RandomResizedCrop(24), T.RandomHorizontalFlip(), T.ToTensor()]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """40 frames at 25 a second."""
    path = write_video(tmp_path_factory.mktemp("clips") / "a.mp4")
    return path, sequential(path)


def numbers_in(clips, frames):
    places = {frame.tobytes(): at for at, frame in enumerate(frames)}
    return [[places[frame.tobytes()] for frame in clip] for clip in clips]


def chosen(video, steps, count=1, **options):
    source = fl.Typed([video[0]] * count, video=fl.Video(0))
    batch = fl.Loader(source, steps, batch_size=count, layout="NHWC", **options).peek()
    return numbers_in(batch.video, video[1])


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (T.Clip(3, stride=4, start=5), [5, 9, 13]),
        (T.Clip(3, stride=4, start="center"), [15, 19, 23]),
        (T.Clip(3, start=(0, 3)), [0, 1, 2]),
        (T.Clip(3, start=(1, 3)), [18, 19, 20]),
        (T.Clip(3, start=(2, 3)), [37, 38, 39]),
        (T.Clip(4, stride=15), [0, 15, 30, 39]),
        (T.Clip(4, stride=15, short="loop"), [0, 15, 30, 5]),
        (T.Clip(3, start=38), [38, 39, 39]),
        (T.Clip(5, fps=10, start=2), [2, 4, 7, 9, 12]),
        (T.Clip(3, stride=2, fps=100, start=1), [1, 1, 2]),
        (T.Clip(3, fps=25, start=(1, 2)), [37, 38, 39]),
        (T.Clip(3, fps=1, short="loop"), [0, 25, 10]),
        (T.Clip(3, fps=1), [0, 25, 39]),
        (T.SpreadFrames(4), [5, 15, 25, 35]),
        (T.SpreadFrames(80), [at // 2 for at in range(80)]),
        ([T.Clip(8, start=10), T.SpreadFrames(2)], [12, 16]),
        ([], list(range(40))),
    ],
)
def test_the_chosen_frames(video, step, expected):
    assert chosen(video, step) == [expected]


def test_random_choices_reach_every_start(video):
    assert {tuple(c) for c in chosen(video, T.Clip(2, stride=35), 80)} == {
        (at, at + 35) for at in range(5)
    }
    assert {c[0] for c in chosen(video, T.Clip(2, fps=25 / 35), 80)} == set(range(5))
    parts = np.array(chosen(video, T.SpreadFrames(10, random=True), 40))
    assert [set(part) for part in parts.T] == [set(range(at, at + 4)) for at in range(0, 40, 4)]
    either = T.RandomChoice([T.Clip(2, start=0), T.Clip(2, stride=9, start=1)])
    assert {tuple(clip) for clip in chosen(video, either, 20)} == {(0, 1), (1, 10)}


def test_what_cannot_be_chosen(video, folder):
    for step in (T.Clip(41, short="error"), T.Clip(2, start=40)):
        with pytest.raises(fl.DataError, match=r"a\.mp4: it has 40 frames, and the clip would"):
            chosen(video, step)
    with pytest.raises(ValueError, match="Clip needs a field that is a video"):
        fl.Loader(fl.ImageFolder(folder), T.Clip(2), batch_size=1).peek()
    for wrong in ({"frames": 0}, {"start": "end"}, {"start": (3, 3)}, {"fps": 0}, {"short": "pad"}):
        with pytest.raises(ValueError, match="Clip's"):
            T.Clip(**{"frames": 2} | wrong)


def test_masks_and_lists_of_pictures_keep_the_same_frames(video, tmp_path):
    path, frames = video
    files = [tmp_path / f"{at}.png" for at in range(40)]
    for frame, file in zip(frames, files, strict=True):
        Image.fromarray(frame).save(file)
    masks = list(np.arange(40, dtype=np.uint8)[:, None, None] * np.ones((48, 64), np.uint8))
    kinds = {"video": fl.Video(0), "files": fl.Image(1), "array": fl.Image(2), "mask": fl.Mask(3)}
    source = fl.Typed([(path, files, frames, masks)] * 3, **kinds)
    batch = fl.Loader(source, T.Clip(3, stride=5), batch_size=3, layout="NHWC").peek()
    for name in ("video", "files", "array"):
        assert numbers_in(batch[name], frames) == batch.mask[:, :, 0, 0].tolist()
    source = fl.Typed([(path, masks[1:])], video=fl.Video(0), mask=fl.Mask(1))
    with pytest.raises(fl.DataError, match="video has 40, mask has 39"):
        fl.Loader(source, T.Clip(3), batch_size=1).peek()


def jitter(image, rng):
    return image // np.uint8(rng.integers(1, 4))


@pytest.mark.parametrize(
    "steps",
    [
        [T.RandomResizedCrop(24), T.RandomHorizontalFlip(), T.Normalize(0.4, 0.2)],
        [T.RandomRotation(30), T.ColorJitter(0.4, 0.4, 0.4, 0.1), T.GaussianBlur(3), T.Pad(3)],
        [T.Resize(30), T.RandAugment(), T.ToTensor(), T.RandomErasing(p=1, value="random")],
        [T.RandomCrop(20), jitter, T.RandomPerspective(p=1), T.Grayscale()],
        [T.AugMix(), T.ElasticTransform(), T.JPEG(50), T.Letterbox(32)],
    ],
)
def test_each_frame_is_transformed_as_an_image_with_the_clips_random_numbers(video, steps):
    path, frames = video
    source = fl.Typed([path], video=fl.Video(0))
    (clip,) = fl.Loader(source, [T.Clip(3, 7, start=2), *steps], batch_size=1, seed=5).peek().video
    # A step that does nothing takes the place of Clip, by which the others get their numbers.
    expected = [fl.apply([T.RandomVerticalFlip(0), *steps], frames[at], 5) for at in (2, 9, 16)]
    np.testing.assert_array_equal(clip, expected)


def test_clips_are_mixed_whole(classes):
    steps, source = [T.Clip(2), T.Resize((8, 8)), T.ToTensor()], fl.VideoFolder(classes)
    plain = fl.Loader(source, steps, batch_size=5).peek()
    mixed = fl.Loader(source, [*steps, T.MixUp(num_classes=2)], batch_size=5).peek()
    share = mixed.label[0, 0]  # the first is of class 0, and the one before it of class 1
    expected = share * plain.video + (1 - share) * np.roll(plain.video, 1, axis=0)
    np.testing.assert_allclose(mixed.video, expected, atol=1e-6)


def test_clips_of_one_file_share_a_pass(video, sent):
    clips = chosen(video, T.Clip(6, stride=2), 8)
    assert len({clip[0] for clip in clips}) > 4
    assert len(sent) == len({number for _, _, number, _ in sent}) <= 40


def everything(loader):
    return [(batch.indices.tolist(), batch.video.tobytes()) for batch in loader]


def test_threads_ranks_and_resuming_change_no_byte(classes):
    def loader(**options):
        settings = {"batch_size": 2, "shuffle": True, "seed": 3, "epoch_size": 8} | options
        return fl.Loader(fl.VideoFolder(classes), TRAIN, **settings)

    expected = everything(loader(threads=1))
    assert everything(loader(threads=5, cache_dir=False)) == expected
    ranks = [list(loader(batch_size=1, rank=rank, world_size=2)) for rank in range(2)]
    joined = [a.video.tobytes() + b.video.tobytes() for a, b in zip(*ranks, strict=True)]
    assert joined == [video for _, video in expected]
    first, second = loader(), loader()
    assert everything(itertools.islice(batches := iter(first), 2)) == expected[:2]
    second.load_state_dict(first.state_dict())
    assert everything(second) == everything(batches) == expected[2:]
    assert min(first.stats().decoding, first.stats().transforming, first.stats().reading) > 0


def test_only_samples_that_need_a_damaged_packet_are_skipped(tmp_path):
    frames = sequential(path := write_video(tmp_path / "a.mp4", 12, options=x264("bframes=0")))
    position, size, _ = packets_of(path)[8]
    with path.open("r+b") as file:
        file.seek(position + size // 2)
        file.write(b"\xff" * (size - size // 2))
    options = {"layout": "NHWC", "on_error": "skip", "max_skipped": 1}
    loader = fl.Loader(fl.VideoFrames(path), batch_size=12, **options)
    (batch,) = loader
    assert (batch.pad, [error.record for error in loader.errors]) == (4, [8, 9, 10, 11])
    np.testing.assert_array_equal(batch.image[:8], frames[:8])


def test_a_fork_amid_an_epoch(classes):
    script = """
        import os, sys, feedline as fl
        from feedline import transforms as T
        source, steps = fl.VideoFolder(sys.argv[1]), [T.Clip(4), T.CenterCrop(16)]
        loader = fl.Loader(source, steps, batch_size=1, threads=2, cache_dir=False)
        frame = fl.decode_video(source.keys[0], [5]).tobytes()
        first = next(batches := iter(loader)).video.tobytes()
        if os.fork() == 0:
            loader.set_epoch(0)
            same = [batch.video.tobytes() for batch in loader][0] == first
            os._exit(0 if same and fl.decode_video(source.keys[0], [5]).tobytes() == frame else 1)
        print(len(list(batches)), os.wait()[1])
    """
    assert run_python(script, classes).stdout == "4 0\n"


def test_worker_threads_import_only_while_forks_wait(classes):
    """A child would never get the lock of a module that was being imported as it was forked."""
    script = """
        import sys, threading, feedline as fl
        from feedline import _forks, transforms as T
        def note(event, arguments):
            safe = [threading.main_thread().ident, *_forks._postponing]
            if event == "import" and threading.get_ident() not in safe:
                print(arguments[0])
        sys.addaudithook(note)
        steps = [T.Clip(2), T.CenterCrop(16), T.ElasticTransform()]
        loader = fl.Loader(fl.VideoFolder(sys.argv[1]), steps, batch_size=2, cache_dir=False)
        print(len(list(loader)))
    """
    assert run_python(script, classes).stdout == "3\n"


def test_ctrl_c_ends_a_loader(classes):
    script = """
        import sys, feedline as fl
        from feedline import transforms as T
        source = fl.VideoFolder(sys.argv[1])
        for step, _ in enumerate(fl.Loader(source, [T.SpreadFrames(8), T.CenterCrop(8)],
                                           batch_size=5, endless=True)):
            if step == 1:
                print(flush=True)
    """
    command = [sys.executable, "-c", textwrap.dedent(script), classes]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith(b"KeyboardInterrupt\n")
