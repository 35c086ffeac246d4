import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG, derive
from support.images import picture, row_digests


def test_draws_are_pinned():
    """Runs that users have recorded must replay in later releases."""
    plan = Plan._of_images(np.array([375, 20, 500]), np.array([500, 900, 333]), 3)
    T.RandomResizedCrop(8).edit(plan, BatchRNG.for_positions(7, 3, np.arange(3)).branch(1))
    windows = plan._finish().programs[:, 0, [1, 7, 2, 8]]  # top, left, height, width
    assert windows.tolist() == [[17, 86, 328, 362], [0, 436, 20, 27], [243, 34, 211, 249]]


@pytest.mark.parametrize("count", [0, 1, 70, 256, 700])
def test_first_fit_takes_each_rows_first_proposal_that_fits(count):
    def propose(rows, rng):
        values = rng.uniform()
        return values < 0.2, [values + rows]

    found = np.full(count, -1.0)
    unfit = BatchRNG(np.arange(count, dtype=np.uint64)).first_fit(6, propose, [found])

    expected = []
    for row in range(count):
        keys = np.array([derive(row, attempt) for attempt in range(6)], np.uint64)
        values = BatchRNG(keys, derive(0, 1)).uniform()
        expected.append(next((value + row for value in values if value < 0.2), -1))
    assert found.tolist() == expected
    assert unfit.tolist() == [row for row, value in enumerate(expected) if value == -1]


def test_draws_do_not_depend_on_how_many_steps_are_computed_at_once():
    source = [(picture(9 + number, 12), 0) for number in range(5)]
    options = {"shuffle": True, "epoch_size": 4500, "threads": 1}
    small, whole = (
        row_digests(fl.Loader(source, T.RandomResizedCrop(4), batch_size=size, **options))
        for size in (300, 4500)
    )
    assert small == whole
