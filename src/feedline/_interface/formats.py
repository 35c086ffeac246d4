"""The parts of sources and codecs that the front ends read and write their formats with."""

from feedline._codecs.audio.columns import with_each_sound
from feedline._codecs.audio.samples import AUDIO_EXTENSIONS
from feedline._codecs.audio.window import Window
from feedline._codecs.extensions import IMAGE_EXTENSIONS, VIDEO_EXTENSIONS
from feedline._codecs.options import MAX_PIXELS, Mode, Undecodable
from feedline._codecs.pillow import PillowImage
from feedline._codecs.private_pillow import pillow
from feedline._codecs.stored import as_file, to_pillow
from feedline._codecs.video.opening import open_videos
from feedline._codecs.video.stored import StoredVideo
from feedline._fields.video import Excerpt
from feedline._runtime.index_cache import Index, from_json
from feedline._signatures import Signature
from feedline._sources.class_names import class_names
from feedline._sources.fingerprints import fingerprint
from feedline._sources.folder_listing import list_folder
from feedline._sources.image_files import ImageFiles
from feedline._sources.image_folder import unchecked_folder
from feedline._sources.image_list import unchecked_list
from feedline._sources.indexing import all_cores
from feedline._sources.list_file import is_number
from feedline._sources.numpy_folder import NumpyFiles
from feedline._sources.patterns import every_split
from feedline._sources.records.recordio import is_rec_name
from feedline._sources.records.recordio_format import Malformed, parts_of, read_record
from feedline._sources.records.recordio_writer import (
    HEADER,
    image_record,
    index_line,
    write_indexed,
)
from feedline._sources.sharded.scanner import KIND, OFFSET
from feedline._sources.sharded.shards import Shards
from feedline._sources.sharded.webdataset import is_tar_name
from feedline._sources.spelling import as_on_disk, literal
from feedline._sources.splits import SplitNeeded, splits_in
from feedline._sources.stored_values import stored_pictures
from feedline._sources.tables import unpacked
from feedline._sources.tables.as_images import AsImages
from feedline._sources.tables.mnist import IdxFile
from feedline._sources.tables.row_table import RowTable
from feedline._sources.tables.sparse_rows import SparseRows
from feedline._sources.text import read_lines

__all__ = [
    "AUDIO_EXTENSIONS",
    "HEADER",
    "IMAGE_EXTENSIONS",
    "KIND",
    "MAX_PIXELS",
    "OFFSET",
    "VIDEO_EXTENSIONS",
    "AsImages",
    "Excerpt",
    "IdxFile",
    "ImageFiles",
    "Index",
    "Malformed",
    "Mode",
    "NumpyFiles",
    "PillowImage",
    "RowTable",
    "Shards",
    "Signature",
    "SparseRows",
    "SplitNeeded",
    "StoredVideo",
    "Undecodable",
    "Window",
    "all_cores",
    "as_file",
    "as_on_disk",
    "class_names",
    "every_split",
    "fingerprint",
    "from_json",
    "image_record",
    "index_line",
    "is_number",
    "is_rec_name",
    "is_tar_name",
    "list_folder",
    "literal",
    "open_videos",
    "parts_of",
    "pillow",
    "read_lines",
    "read_record",
    "splits_in",
    "stored_pictures",
    "to_pillow",
    "unchecked_folder",
    "unchecked_list",
    "unpacked",
    "with_each_sound",
    "write_indexed",
]
