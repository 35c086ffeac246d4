import atexit
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import streaming

from suites.photos import BATCH
from suites.remote import BUCKET, root_of, samples_in
from suites.remote.peers import epoch_of, prepared


class Photos(streaming.StreamingDataset):
    def get_item(self, sample_id: int, retry: int = 7) -> Any:
        return prepared(super().get_item(sample_id, retry))


def build(workload: str, folder: Path, threads: int) -> Callable[[], int] | None:
    if workload != "s3":  # it does not read from web servers
        return None
    if not ((out := folder / BUCKET / "mds") / "index.json").exists():
        with streaming.MDSWriter(out=str(out), columns={"jpg": "bytes", "cls": "int"}) as writer:
            for path, label in samples_in(folder):
                writer.write({"jpg": path.read_bytes(), "cls": label})
    atexit.register(shutil.rmtree, local := tempfile.mkdtemp())
    remote = f"{root_of(workload, folder)}/mds"
    return epoch_of(Photos(remote=remote, local=local, shuffle=True, batch_size=BATCH), threads)
