from collections.abc import Callable
from pathlib import Path

import webdataset

from suites.remote import SHARDS, root_of
from suites.remote.peers import epoch_of, prepared


def build(workload: str, folder: Path, threads: int) -> Callable[[], int] | None:
    if workload == "s3":  # it has no client, and pipes from a command of the user's
        return None
    urls = f"{root_of(workload, folder)}/{{00..{SHARDS - 1}}}.tar"
    data = webdataset.WebDataset(urls, shardshuffle=SHARDS).shuffle(1000).map(prepared)
    return epoch_of(data, threads)
