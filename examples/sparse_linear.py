"""Trains logistic regression on sparse rows in LIBSVM's format, which it writes first.

python examples/sparse_linear.py
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit

import feedline as fl

EPOCHS = 5
VOCABULARY = 100_000


def write_documents(path: Path, count: int, seed: int) -> Path:
    """Bags of words. Each word has a hidden tone, and their sum gives a document's label."""
    tones = np.random.default_rng(0).normal(size=VOCABULARY)
    rng = np.random.default_rng(seed)
    with path.open("w") as file:
        for _ in range(count):
            words = np.unique(rng.zipf(1.4, 40) % VOCABULARY)
            pairs = " ".join(f"{word}:1" for word in words)
            file.write(f"{1 if tones[words].sum() > 0 else -1:+} {pairs}\n")
    return path


def main(folder: Path) -> float:
    """Returns the accuracy on documents that the model has not seen."""
    folder.mkdir(parents=True, exist_ok=True)
    # Either file may lack the first or the last word, so both are told the range.
    columns = {"width": VOCABULARY, "base": 0}
    train = fl.LibSVM(write_documents(folder / "train.svm", 20_000, seed=1), **columns)
    test = fl.LibSVM(write_documents(folder / "test.svm", 2_000, seed=2), **columns)

    weights, squares = np.zeros(train.width), np.full(train.width, 1e-4)
    loader = fl.Loader(train, batch_size=256, shuffle=True)
    for _ in range(EPOCHS):
        for rows, labels in loader:  # a SciPy csr_array, and -1 or 1
            gradient = rows.T @ (-labels * expit(-labels * (rows @ weights)))
            # AdaGrad takes long steps for rare words.
            squares += gradient**2
            weights -= 0.5 * gradient / np.sqrt(squares)

    batches = fl.Loader(test, batch_size=1024)
    right = sum(int((np.sign(rows @ weights) == labels).sum()) for rows, labels in batches)
    commoner = max(np.mean(test.labels == label) for label in (-1, 1))
    print(f"{right} of {len(test)} unseen documents right; guessing gets {commoner:.0%}")
    return right / len(test)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
