import struct
from pathlib import Path

MXNET = Path(__file__).parents[1] / "fixtures" / "mxnet"
MAGIC = struct.pack("<I", 0xCED7230A)


def image_record(label, payload, id=0):
    if isinstance(label, list):
        return struct.pack(f"<IfQQ{len(label)}f", len(label), 0, id, 0, *label) + payload
    return struct.pack("<IfQQ", 0, label, id, 0) + payload


def write_rec(path, records, index=True):
    """`records` maps keys to contents."""
    data, lines = b"", []
    for key, record in records.items():
        lines.append(f"{key}\t{len(data)}\n")
        cuts = [at for at in range(0, len(record), 4) if record[at : at + 4] == MAGIC]
        parts = [record[a + 4 : b] for a, b in zip([-4, *cuts], [*cuts, len(record)], strict=True)]
        kinds = [1, *[2] * (len(parts) - 2), 3] if cuts else [0]
        for kind, part in zip(kinds, parts, strict=True):
            data += MAGIC + struct.pack("<I", kind << 29 | len(part)) + part + bytes(-len(part) % 4)
    path.write_bytes(data)
    if index:
        path.with_suffix(".idx").write_text("".join(lines))
    return path
