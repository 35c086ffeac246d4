"""The photos suite's train recipe from shards on a loopback server that adds 30 ms to each request.

local  the same tar shards from the disk, for comparison
http   from a web server
s3     through each loader's S3 client

feedline and WebDataset download the tar shards in every epoch. Streaming and LitData get shards of
their own formats, and keep them on the disk after the first epoch, as they do by default.
"""

import atexit
import os
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

WORKLOADS = ["local", "http", "s3"]
CONTESTANTS = ["feedline", "webdataset", "streaming", "litdata"]
UNIT = "image"

# The photos are repeated, so that they do not fit in a shuffle's window.
COPIES, SHARDS = 4, 16
BUCKET = "remote"


def prepare(folder: Path, options: Namespace) -> Path:
    from suites.photos.data import make_data
    from suites.remote.data import pack

    data = make_data(folder, options.photos)
    pack(data)
    command = [sys.executable, Path(__file__).with_name("server.py"), data]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    atexit.register(server.terminate)
    assert server.stdout
    point_clients_at(server.stdout.readline().strip())
    return data


def point_clients_at(url: str) -> None:
    """Makes this server the S3 endpoint, and keeps the clients from asking any other."""
    os.environ.update(
        AWS_ENDPOINT_URL=url,
        S3_ENDPOINT_URL=url,
        AWS_ACCESS_KEY_ID="dummy",
        AWS_SECRET_ACCESS_KEY="dummy",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ALLOW_HTTP="true",
        AWS_EC2_METADATA_DISABLED="true",
        HF_HUB_OFFLINE="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        LITDATA_DISABLE_VERSION_CHECK="1",
        NO_GCE_CHECK="true",
        no_proxy="127.0.0.1",
    )


def root_of(workload: str, folder: Path) -> str:
    starts = {"local": folder, "http": os.environ["AWS_ENDPOINT_URL"], "s3": "s3:/"}
    return f"{starts[workload]}/{BUCKET}"


def samples_in(folder: Path) -> list[tuple[Path, int]]:
    paths = sorted((folder / "photos").glob("*/*.jpg"), key=lambda path: path.name)
    return [(path, int(path.parent.name)) for path in paths] * COPIES
