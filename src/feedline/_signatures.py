"""The first bytes by which files of each format are recognised."""

import re
from collections.abc import Iterable
from enum import Enum

# No pattern looks further into a file than this.
SIGNATURE_BYTES = 1024


class Signature(Enum):
    """A file format, as a pattern for a file's first bytes and a description for messages."""

    JPEG = rb"\xff\xd8\xff", "a JPEG file"
    PNG = rb"\x89PNG", "a PNG file"
    GIF = rb"GIF8[79]a", "a GIF file"
    WEBP = rb"RIFF.{4}WEBP", "a WebP file"
    TIFF = rb"II[*+]\0|MM\0\*", "a TIFF file"
    JPEG_2000 = rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", "a JPEG 2000 file"
    BMP = rb"BM.{4}\0{4}", "a BMP file"
    PNM = rb"P[1-6]\s", "a PBM, PGM or PPM file"
    HEIF = rb".{4}ftyp(avif|hei[cx]|mif1)", "an AVIF or HEIC file"

    APPLE_PNG = rb"\x89PNG.{8}CgBI", "a PNG file in Apple's CgBI variant"
    BIG_ENDIAN_BIGTIFF = rb"MM\0\+", "a big-endian BigTIFF file"
    JPEG_XL = rb"\xff\x0a|\0\0\0\x0cJXL ", "a JPEG XL image"
    JPEG_XR = rb"II\xbc", "a JPEG XR image"
    DICOM = rb".{128}DICM", "a DICOM file"
    OPENEXR = rb"v/1\x01", "an OpenEXR image"
    RADIANCE = rb"#\?(RADIANCE|RGBE)", "a Radiance HDR image"
    PAM_OR_PFM = rb"P[F7]\s", "a PAM or colour PFM image"
    PHOTOSHOP = rb"8BPS", "a Photoshop document"
    ICON = rb"\0\0\x01\0[^\0]\0", "an icon file"
    DDS = rb"DDS ", "a DDS texture"
    FITS = rb"SIMPLE  =", "a FITS file"
    PDF = rb"%PDF", "a PDF document"
    SVG = rb"\s*(<\?xml.*)?<svg", "an SVG drawing"

    GZIP = rb"\x1f\x8b\x08", "compressed with gzip"
    BZIP2 = rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", "compressed with bzip2"
    XZ = rb"\xfd7zXZ\0", "compressed with xz"
    ZSTANDARD = rb"\x28\xb5\x2f\xfd", "compressed with Zstandard"

    TAR = rb".{257}ustar(\0|  \0)", "a tar archive"
    ZIP = rb"PK\x03\x04", "a zip archive or an Excel workbook"
    NPZ = rb"PK\x03\x04.{26}[\w-]+\.npy", "a .npz archive"
    NPY = rb"\x93NUMPY", "a .npy file"
    IDX = rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x20]", "an idx file"
    RECORDIO = rb"\x0a\x23\xd7\xce", "a RecordIO file"
    # The fifth byte tells it from a text file whose first column is called PAR1.
    PARQUET = rb"PAR1[\x15\0-\x08]", "a Parquet file"
    ARROW = rb"ARROW1", "an Arrow or Feather file"
    # The mark follows the first page's header, which has 16 bytes, or 24 from LMDB 1.0 on.
    LMDB = rb"\0{8}(.{8}|.{16})\xde\xc0\xef\xbe", "an LMDB database"
    PICKLE = rb"\x80[\x02-\x05]", "a pickle"

    HTML = (
        rb"(?i)(\xef\xbb\xbf)?\s*(?><!--.*?-->\s*)*<(!doctype\s+html|html|head|body)",
        "an HTML page",
    )
    XML = rb"\s*<(\?xml|(?i:!doctype))", "an XML document"
    GIT_LFS = rb"version https://git-lfs", "a Git LFS pointer"

    def __init__(self, pattern: bytes, description: str) -> None:
        self._pattern = re.compile(pattern, re.DOTALL)
        self.description = description

    def matches(self, data: bytes) -> bool:
        """Whether a file that starts with `data` has this format."""
        return self._pattern.match(data, 0, SIGNATURE_BYTES) is not None


def identify(data: bytes, candidates: Iterable[Signature]) -> Signature | None:
    """The first of `candidates` that matches a file which starts with `data`, or None."""
    return next((signature for signature in candidates if signature.matches(data)), None)
