import json

import numpy as np

import feedline as fl


def write(folder, content, name="table.txt"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def whole(source, **options):
    """All rows as one batch."""
    return fl.Loader(source, batch_size=len(source), **options).peek()


def skipping(source):
    """The indices that are delivered, and the errors of the others."""
    loader = fl.Loader(source, batch_size=7, on_error="skip")
    indices = [batch.indices[: len(batch.indices) - batch.pad] for batch in loader]
    return np.concatenate(indices).tolist(), list(loader.errors)


def wild(test_data, kind):
    """Other people's files of one kind, each with the facts that are known of it."""
    facts = json.loads((test_data / "wild/other.json").read_text())
    found = [
        (test_data / "wild" / one["file"], one) for one in facts if one["file"].startswith(kind)
    ]
    assert found
    return found
