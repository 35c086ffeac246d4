"""What release 0.1 delivered and stored still holds."""

import json

import pytest

from support import release

DIGESTS = json.loads((release.RELEASE / "digests.json").read_text())
STATES = json.loads((release.RELEASE / "states.json").read_text())


@pytest.mark.parametrize("name", release.LOADERS | release.DROP_INS)
def test_batches_have_the_same_bytes(name):
    assert release.digest(name) == DIGESTS[name]


@pytest.mark.parametrize("name", release.LOADERS)
def test_states_resume(name):
    loader = release.loader(name)
    loader.load_state_dict(STATES[name]["state"])
    assert release.digest_of(loader) == STATES[name]["left"]
