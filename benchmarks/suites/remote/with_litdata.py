import atexit
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import litdata
from litdata.streaming import Cache, downloader

from suites.remote import BUCKET, root_of, samples_in
from suites.remote.peers import epoch_of, prepared


def build(workload: str, folder: Path, threads: int) -> Callable[[], int] | None:
    if workload != "s3":  # it does not read from web servers
        return None
    if not ((out := folder / BUCKET / "litdata") / "index.json").exists():
        out.mkdir(exist_ok=True)
        cache = Cache(str(out), chunk_bytes="64MB")
        for number, (path, label) in enumerate(samples_in(folder)):
            cache[number] = {"jpg": path.read_bytes(), "cls": label}
        cache.done()
        cache.merge()
    downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True  # it has no setting for this
    atexit.register(shutil.rmtree, local := tempfile.mkdtemp())
    remote = f"{root_of(workload, folder)}/litdata"
    data = litdata.StreamingDataset(remote, cache_dir=local, shuffle=True, transform=prepared)
    return epoch_of(data, threads, litdata.StreamingDataLoader)
