import numpy as np


def assert_same_distribution(ours, theirs):
    """A two-sample Kolmogorov-Smirnov test, at a significance of 1 in 10,000."""
    ours, theirs = np.sort(np.ravel(ours)), np.sort(np.ravel(theirs))
    points = np.concatenate([ours, theirs])
    shares = [np.searchsorted(sample, points, "right") / len(sample) for sample in (ours, theirs)]
    assert np.abs(shares[0] - shares[1]).max() < 2.23 * np.sqrt(1 / len(ours) + 1 / len(theirs))
