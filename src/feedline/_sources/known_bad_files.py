"""Files that people have in place of the data that they expect."""

import re

from feedline._errors import DataError

_DOWNLOAD_AGAIN = "as a failed download leaves behind; download the file again"
_KINDS = {
    rb"(?is)(\xef\xbb\xbf)?\s*(?><!--.*?-->\s*)*<(!doctype|html|head|body)": (
        f"an HTML page, {_DOWNLOAD_AGAIN}"
    ),
    rb"\s*<\?xml": f"an XML document, {_DOWNLOAD_AGAIN}",
    rb"version https://git-lfs": "a Git LFS pointer; run git lfs pull",
    rb"(?s)PK\x03\x04.{26}[\w-]+\.npy": "a .npz archive; pass its arrays to fl.TensorDataset",
    rb"PK\x03\x04": (
        "a zip archive or an Excel workbook; keep an archive on a local disk under a name that "
        "ends in .zip, or save the sheet as CSV"
    ),
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard; unpack it",
}
SIGNATURE_BYTES = 1024


def refuse_known_bad_file(start: bytes, location: str) -> None:
    """Raises DataError if a file that starts so is none of the formats that feedline reads."""
    for pattern, kind in _KINDS.items():
        if re.match(pattern, start[:SIGNATURE_BYTES]):
            raise DataError(f"it is {kind}", location) from None
