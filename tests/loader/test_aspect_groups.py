import itertools

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import transforms as T
from support.images import encode, picture
from support.rows import real_rows

SIZES = [(16, 32), (24, 24), (32, 16)]
SHAPES = [(30, 70), (41, 39), (80, 35), (50, 45), (20, 45)] * 5
GROUPS = [0, 1, 2, 1, 0] * 5
SOURCE = [encode(picture(*shape, seed), "PNG") for seed, shape in enumerate(SHAPES)]


def load(source=SOURCE, fit="crop", **options):
    sampler = fl.AspectGroups(source, SIZES, 4)
    return fl.Loader(source, T.ResizeToGroup(SIZES, fit), batch_size=4, sampler=sampler, **options)


@pytest.mark.parametrize("fit", ["crop", "pad", "stretch"])
@pytest.mark.parametrize("world_size", [1, 3])
def test_every_sample_comes_once_in_the_size_of_its_group(fit, world_size):
    shares = [list(load(fit=fit, rank=rank, world_size=world_size)) for rank in range(world_size)]
    assert len(set(map(len, shares))) == 1
    assert sorted(real_rows(itertools.chain(*shares))) == list(range(25))
    for batch in itertools.chain(*shares):
        assert {SIZES[GROUPS[row]] for row in real_rows([batch])} <= {batch.image.shape[2:]}


def test_a_crop_is_pillows():
    batch = next(batch for batch in load(layout="NHWC") if 0 in batch.indices)
    expected = (
        Image.fromarray(picture(30, 70)).resize((37, 16), Image.BILINEAR).crop((2, 0, 34, 16))
    )
    np.testing.assert_array_equal(batch.image[batch.indices.tolist().index(0)], expected)


def test_epochs_differ_and_a_state_resumes():
    loader = load()
    first, second = real_rows(loader), real_rows(itertools.islice(loader, 3))
    (resumed := load()).load_state_dict(loader.state_dict())
    (whole := load()).set_epoch(1)
    assert second + real_rows(resumed) == real_rows(whole) != first


def test_a_bad_file_is_left_for_the_loader_to_skip():
    loader = load([*SOURCE[:5], b"junk", *SOURCE[5:]], on_error="skip")
    assert len(real_rows(loader)) == 25 and [error.index for error in loader.errors] == [5]
