"""`next(iter(loader))` leaves no trace, and a loop of it still varies."""

import pytest

import feedline as fl
from support.rows import Numbers, on_ranks, real_rows

OPTIONS = {"batch_size": 5, "shuffle": True}


def look(loader):
    return tuple(next(iter(loader)).indices)


def epochs(loader, count=3):
    return [real_rows(loader) for _ in range(count)]


def equivalents(world_size=1):
    return (on_ranks(world_size, Numbers(100), **OPTIONS)[0] for _ in range(2))


@pytest.mark.parametrize("world_size", [1, 4])
def test_a_look_before_each_epoch(world_size):
    loader, untouched = equivalents(world_size)
    for _ in range(3):
        first = look(loader)
        assert loader.state_dict() == untouched.state_dict()
        assert real_rows(loader) == (expected := real_rows(untouched))
        assert first == tuple(expected[:5])


@pytest.mark.parametrize("world_size", [1, 4])
def test_looks_at_every_step(world_size):
    loader, untouched = equivalents(world_size)
    for _ in range(2):
        seen = set()
        for batch, expected in zip(loader, untouched, strict=True):
            seen |= {look(loader) for _ in range(3)}
            assert loader.state_dict() == untouched.state_dict()
            assert batch.indices.tolist() == expected.indices.tolist()
        assert len(seen) >= 3 * len(loader) - 3
    assert epochs(loader) == epochs(untouched)


def test_a_look_keeps_a_restored_position():
    loader, untouched = equivalents()
    for one in (loader, untouched):
        one.load_state_dict(one.state_dict() | {"epoch": 2, "position": 40})
    look(loader)
    next(held := iter(loader))
    assert epochs(loader) == epochs(untouched)
    with pytest.raises(RuntimeError, match="a second loader"):
        next(held)


def test_an_iterator_that_one_rank_keeps_does_not_put_it_out_of_step():
    loader, untouched = equivalents(2)
    next(_held := iter(loader))
    assert epochs(loader) == epochs(untouched)


def test_a_loop_of_looks_varies_and_resumes():
    loader, resumed = equivalents()
    assert len({look(loader) for _ in range(20)}) == 19
    resumed.load_state_dict(loader.state_dict())
    assert look(resumed) == look(loader)


def test_a_loop_of_looks_on_one_of_several_ranks_is_refused():
    loader, untouched = equivalents(2)
    with pytest.raises(RuntimeError, match=r"peek\(\)"):
        for _ in range(3):
            look(loader)
    loader.set_epoch(0)
    assert epochs(loader) == epochs(untouched)


def test_the_first_step_counts_while_its_pass_lives():
    loader, _ = equivalents()
    next(batches := iter(loader))
    assert loader.state_dict()["position"] == 5
    del batches
    assert loader.state_dict()["position"] == 0


def test_an_epoch_of_one_step_is_no_look():
    loader = fl.Loader(Numbers(5), **OPTIONS)
    epochs(loader)
    assert loader.state_dict()["epoch"] == 3
