import itertools

import pytest

import feedline as fl
from support.rows import Numbers, real_rows


def endless(source=None, **options):
    return fl.Loader(source or Numbers(10), batch_size=4, shuffle=True, endless=True, **options)


def take(loader, batches):
    return real_rows(itertools.islice(loader, batches))


def test_one_round_follows_another_within_a_batch():
    plain = fl.Loader(Numbers(10), batch_size=4, shuffle=True)
    assert take(endless(), 10) == [row for _ in range(4) for row in real_rows(plain)]


def test_a_new_pass_a_state_and_a_seek_all_go_on_exactly():
    whole, loader = take(endless(), 9), endless()
    next(iter(loader))  # a look
    assert take(loader, 3) + take(loader, 3) == whole[:24]
    resumed, sought = endless(), endless()
    resumed.load_state_dict(loader.state_dict())
    sought.seek(24)
    assert take(resumed, 3) == take(sought, 3) == take(loader, 3) == whole[24:]
    with pytest.raises(ValueError, match="epoch_size='endless'"):
        fl.Loader(Numbers(10), batch_size=4, shuffle=True).load_state_dict(loader.state_dict())


def test_a_seek_reads_nothing_before_its_position():
    loader = fl.Loader(source := Numbers(10), batch_size=4)
    loader.seek(7)
    assert real_rows(loader) == source.asked == [7, 8, 9]
    assert real_rows(loader) == list(range(10))
    with pytest.raises(ValueError, match="position"):
        loader.seek(11)


def test_a_bad_sample_counts_once_however_often_it_comes():
    loader = endless(Numbers(10, bad=[3]), on_error="skip", max_skipped=0.1)
    assert len(take(loader, 100)) == 360 and len(loader.errors) == 1
    with pytest.raises(fl.DataError, match="2 bad samples among 10"):
        take(endless(Numbers(10, bad=[3, 4]), on_error="skip", max_skipped=0.1), 3)


def test_refusals():
    with pytest.raises(TypeError, match="no length"):
        len(endless())
    with pytest.raises(ValueError, match="no epoch_size"):
        endless(epoch_size=5)
