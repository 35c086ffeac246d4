"""Recognises what people often have in place of their data, such as a failed download."""

from feedline._errors import DataError
from feedline._signatures import SIGNATURE_BYTES, Signature, identify

__all__ = ["SIGNATURE_BYTES", "refuse_known_bad_file"]

_DOWNLOAD_AGAIN = ", as a failed download leaves behind; download the file again"
_REMEDIES = {
    Signature.HTML: _DOWNLOAD_AGAIN,
    Signature.XML: _DOWNLOAD_AGAIN,
    Signature.GIT_LFS: "; run git lfs pull",
    Signature.NPZ: "; pass its arrays to fl.TensorDataset",
    Signature.ZIP: (
        "; keep an archive on a local disk under a name that ends in .zip, or save the sheet as CSV"
    ),
    Signature.ZSTANDARD: "; unpack it",
}


def refuse_known_bad_file(start: bytes, location: str) -> None:
    """Raises DataError, with the remedy, if the file's first bytes show such a format."""
    if found := identify(start, _REMEDIES):
        raise DataError(f"it is {found.description}{_REMEDIES[found]}", location) from None
