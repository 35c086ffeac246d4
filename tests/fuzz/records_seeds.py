import gzip
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures" / "tensorflow"


def seeds() -> list[bytes]:
    """A TFRecord file, and each of its records alone."""
    data = gzip.decompress((FIXTURES / "examples.tfrecord.gz").read_bytes())
    found, at = [data], 0
    while at < len(data):
        length = int.from_bytes(data[at : at + 8], "little")
        found.append(data[at + 12 : at + 12 + length])
        at += length + 16
    return found
