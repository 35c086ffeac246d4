"""Layouts, views, kept frames and devices: what the loader does with clips of any origin."""

import shutil

import numpy as np
import pytest
import torch

import feedline as fl
from feedline import transforms as T
from support.videos import sequential

STEPS = [T.Clip(5, stride=2), T.RandomResizedCrop((12, 20)), T.Normalize(0.4, 0.2)]
AXES = {"NTCHW": (0, 1, 2, 3), "NCTHW": (1, 0, 2, 3), "NTHWC": (0, 2, 3, 1)}


@pytest.mark.parametrize("layout", AXES)
def test_layouts(classes, layout):
    def loader(steps, **options):
        return fl.Loader(fl.VideoFolder(classes), steps, batch_size=5, **options)

    found = loader(STEPS, layout=layout).peek().video
    assert found.flags.c_contiguous
    expected = [clip.transpose(AXES[layout]) for clip in loader(STEPS).peek().video]
    np.testing.assert_array_equal(found, expected)
    ragged = loader([], layout=layout, ragged=True).peek().video
    assert ragged.layout == layout[1:].replace("T", "F")
    for clip, usual in zip(ragged, loader([], ragged=True).peek().video, strict=True):
        np.testing.assert_array_equal(clip, usual.transpose(AXES[layout]))
    assert loader(STEPS, layout=layout).preview() == loader(STEPS).preview()


def test_channels_first_leaves_images_and_masks_alone():
    frames = np.random.default_rng(0).integers(0, 256, (4, 6, 8, 3), np.uint8)
    kinds = {"clip": fl.Image(0), "still": fl.Image(1), "mask": fl.Mask(2)}
    source = fl.Typed([(frames, frames[1], list(frames[..., 0]))], **kinds)
    clip, still, mask = fl.Loader(source, batch_size=1, layout="NCTHW").peek()
    np.testing.assert_array_equal(clip[0], frames.transpose(3, 0, 1, 2))
    np.testing.assert_array_equal(still[0], frames[1].transpose(2, 0, 1))
    np.testing.assert_array_equal(mask[0], frames[..., 0])


def test_views_of_one_video_share_a_pass(classes, sent):
    frames = sequential(path := classes / "dive/0.mp4")
    views = T.Views([T.Clip(4, start=2)], [T.Clip(2, 7, start=3), T.CenterCrop(8)])
    source = fl.Typed([path], video=fl.Video(0))
    first, second = fl.Loader(source, views, batch_size=1, layout="NTHWC").peek().video
    np.testing.assert_array_equal(first[0], frames[2:6])
    np.testing.assert_array_equal(second[0], frames[[3, 10], 24:32, 16:24])
    assert len(sent) == len({number for _, _, number, _ in sent})


def test_cached_frames_are_not_decoded_again(classes, tmp_path, sent):
    def clips(steps):
        loader = fl.Loader(fl.VideoFolder(classes), steps, batch_size=5, cache_dir=tmp_path)
        return loader.peek().video

    fixed, crop = [T.SpreadFrames(3), T.Resize((20, 20))], T.RandomCrop(9)
    expected = clips([*fixed, crop])
    np.testing.assert_array_equal(clips([*fixed, T.Cache(), crop]), expected)
    sent.clear()
    np.testing.assert_array_equal(clips([*fixed, T.Cache(), crop]), expected)
    assert sent == []
    with pytest.raises(ValueError, match="SpreadFrames must come before Cache"):
        clips([T.Cache(), *fixed])


def test_a_gpu_gets_the_same_clips(classes, monkeypatch):
    if not torch.cuda.is_available():
        monkeypatch.setenv("FEEDLINE_GPU_EMULATE", "1")
    frames = np.random.default_rng(0).integers(0, 256, (9, 8, 8, 3), np.uint8)
    for source in (fl.VideoFolder(classes), fl.Typed([frames], video=fl.Image(0))):
        options = {"batch_size": 2, "layout": "NCTHW"}
        on_gpu = fl.Loader(source, STEPS, device="cuda", backend="gpu", **options).peek().video
        expected = fl.Loader(source, STEPS, **options).peek().video
        np.testing.assert_allclose(on_gpu.cpu(), expected, atol=1e-5)


def test_a_split_that_lacks_a_class_is_refused(classes, tmp_path):
    shutil.copytree(classes, tmp_path / "train")
    shutil.copytree(classes / "jump", tmp_path / "val/jump")
    with pytest.raises(fl.DataError, match=r"lacks the class 'dive'.*classes=fl\.VideoFolder"):
        fl.VideoFolder(tmp_path / "val")
