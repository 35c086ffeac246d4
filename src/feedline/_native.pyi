from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

class Cancelled(RuntimeError): ...

@final
class MarkTable:
    """Seek marks in two files, whose descriptors it takes over."""

    def __init__(self, index: int, data: int, limit: int) -> None: ...
    @property
    def state(self) -> int: ...

@final
class Shared:
    """What all passes of one loader share."""

    tables: list[MarkTable]

    def __init__(self) -> None: ...
    def counts(self) -> tuple[int, int, int, int, int]:
        """Nanoseconds reading, decoding and transforming; JPEGs with marks, and without."""

@final
class Threads:
    """A pool of native threads. With a count of 0, work runs on its caller's thread."""

    def __init__(self, count: int, shared: Shared) -> None: ...
    def cancel(self) -> None: ...

@final
class Blobs:
    """The bytes of one batch's samples."""

    def __init__(self, threads: Threads, count: int) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, row: int, /) -> bytes: ...
    def __setitem__(self, row: int, data: bytes | memoryview, /) -> None: ...
    def read(
        self,
        threads: Threads,
        prefix: bytes,
        names: bytes,
        name_starts: NDArray[np.int64],
        offsets: NDArray[np.int64],
        lengths: NDArray[np.int64],
        stamps: NDArray[np.int64],
        limit: int,
    ) -> None: ...
    def is_baseline_jpeg(self, row: int) -> bool: ...
    def describe(self, table: NDArray[np.int64]) -> None:
        """Fills five rows: error, length, and a JPEG's height, width and orientation."""

    def concatenate(self, out: NDArray[np.uint8]) -> None: ...

MOST_JPEG_SCANS: int

def count_jpeg_scans(file: bytes) -> int:
    """0 for a file that is no JPEG."""

@final
class Target:
    """A program for each row, and the bytes of `memory` that its result fills."""

    def __init__(
        self,
        programs: NDArray[np.float64],
        constants: NDArray[np.uint8],
        memory: NDArray[np.uint8],
        offsets: NDArray[np.int64],
        dtype: int,
        channels_last: bool,
    ) -> None: ...

def render_jpegs(
    threads: Threads,
    blobs: Blobs,
    channels: int,
    upright: bool,
    fast: bool,
    luma: bool,
    targets: list[Target],
    verdicts: NDArray[np.uint8],
) -> None: ...
def render_pixels(
    threads: Threads,
    memory: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    heights: NDArray[np.int64],
    widths: NDArray[np.int64],
    channels: int,
    targets: list[Target],
    pixel_bytes: int,
) -> None: ...
def render_planes(
    threads: Threads,
    arrays: Sequence[NDArray[Any]],
    gain: float,
    target: Target,
    factors: NDArray[np.float32],
) -> None:
    """Runs programs on HWC arrays of any numbers. See native/engine/render_planes.h."""

def describe_pngs(blobs: Blobs, table: NDArray[np.int64]) -> None:
    """Fills the rows of PngHeaders, with zeros for files that the native decoder does not take."""

def render_pngs(
    threads: Threads,
    blobs: Blobs,
    channels: int,
    upright: bool,
    background: tuple[int, ...] | None,
    guards_alpha: bool,
    targets: list[Target],
    depths: NDArray[np.uint8],
) -> None:
    """Renders rows with 8 or 16 bits, and sets their depths to 0. See engine/render_pngs.h."""

def render_png_planes(
    threads: Threads,
    blobs: Blobs,
    rows: NDArray[np.int64],
    colors: NDArray[np.uint32] | None,
    widens: bool,
    targets: list[Target],
    left: NDArray[np.bool_],
) -> None:
    """Renders these blobs as masks or rasters. `left` tells which it could not."""

def png_layout(data: bytes) -> tuple[int, int, int, int] | None:
    """Height, width, channels and bits, or None if the native decoder does not take the file."""

def decode_png(data: bytes, out: NDArray[np.uint8]) -> bool:
    """Fills `out` with the numbers that the file stores. False if it is damaged or irregular."""

def store_rows(
    table: NDArray[np.uint8], rows: NDArray[np.int64], scale: float, out: NDArray[np.float32]
) -> None:
    """Fills `out` with `table[rows] * scale`, in one pass on the calling thread."""

def inspect_dlpack(
    capsule: Any,
) -> tuple[int, tuple[int, ...], tuple[int, ...], int, int, int, int]:
    """Address, shape, strides in bytes, and DLPack's type code, bits, device type and device id."""

def prepare_thread() -> None:
    """Takes the calling thread's native storage, for lack of which the C library would abort."""

def require_room_for_thread() -> None:
    """Raises RuntimeError if a limit on memory leaves too little for another thread."""

def memory_limit() -> str:
    """The limit on this process's memory in words, or nothing."""

def no_thread_message() -> str: ...
def paths() -> list[str]: ...
def path() -> str: ...
def set_path(name: str) -> None: ...
def vector_path() -> bool: ...
def set_vector_path(enabled: bool) -> None: ...
def mix_images(threads: Threads, images: NDArray[np.uint8], dtype: int, weight: float) -> None:
    """Blends each row, the bytes of an image, with the row before it, in place."""

def find_footprints(
    programs: NDArray[np.float64],
    heights: NDArray[np.int64],
    widths: NDArray[np.int64],
    table: NDArray[np.int64],
) -> None:
    """Fills each row with the top, left, height and width of the pixels that its program reads."""

@final
class Staging:
    """The bytes of one copy to a GPU. native/engine/staging.h has the tables' columns."""

    def __init__(self, threads: Threads) -> None: ...
    @property
    def size(self) -> int: ...
    def reserve(self, size: int) -> int: ...
    def add_filters(self, steps: NDArray[np.float64], table: NDArray[np.int64]) -> None: ...
    def add_scans(
        self,
        blobs: Blobs,
        first_row: int,
        windows: NDArray[np.int64],
        channels: int,
        upright: bool,
        memory: int,
        table: NDArray[np.int64],
    ) -> tuple[int, int, int, int]:
        """Returns the fields of Staging::Claims."""

    def write(self, out: NDArray[np.uint8]) -> None: ...

def scan_records(data: bytes, names: list[str]) -> tuple[bytes, int, bool]:
    """The fields of Scan in native/records/tfrecord.h."""

def masked_crc32c(data: bytes, /) -> int: ...
def feature_names(example: bytes) -> list[bytes]: ...
def feature_values(kind: int, list: bytes) -> list[bytes] | list[float] | list[int]: ...

@final
class TextSyntax:
    def __init__(self, delimiter: str, comment: str, spreadsheet: bool) -> None: ...

@final
class TextRows:
    """Rows of text, without their line ends."""

    @property
    def used(self) -> int:
        """The bytes that `split_text` has dealt with."""

    def __len__(self) -> int: ...
    def __getitem__(self, row: int, /) -> bytes: ...
    def cells(self, row: int) -> list[bytes]: ...
    def find_starts(self, starts: NDArray[np.int64]) -> None:
        """Each row's offset in the text of `split_text`."""

    def distinct_cells(self, threads: Threads, column: int, width: int) -> list[bytes]:
        """What a column holds, in the rows that have `width` cells."""

def split_text(text: bytes, syntax: TextSyntax, complete: bool) -> TextRows: ...
def pick_rows(
    blobs: Blobs,
    syntax: TextSyntax,
    counts: NDArray[np.int64],
    picks: NDArray[np.int64],
    intact: NDArray[np.bool_],
) -> TextRows:
    """Picks among the rows of all blobs. A blob is intact if it has its count of them."""

@final
class FFmpeg:
    def __init__(self, find: Callable[[str], int]) -> None: ...
    @property
    def is_known(self) -> bool: ...

@final
class PacketScan:
    def __init__(self, codec: str, extradata: bytes, descriptor: int, start: int) -> None: ...
    def __len__(self) -> int: ...
    def add(self, packet: bytes, position: int, pts: int, dts: int, flags: int) -> None: ...
    def open(self, ffmpeg: FFmpeg, url: str, options: dict[str, str]) -> int: ...
    def demux(self, stream: int, size: int) -> int: ...
    def table(self) -> bytes: ...
    def side_data(self) -> list[tuple[int, int, bytes]]: ...

@final
class FrameRenderer:
    def __init__(
        self,
        targets: Sequence[Target],
        wanted: NDArray[np.int64],
        width: int,
        height: int,
        orientation: int,
        channels: int,
    ) -> None:
        """Each row of `wanted` has a frame's key, a target, and a row of that."""

    @property
    def size(self) -> tuple[int, int]: ...
    @property
    def seconds(self) -> float: ...
    def wants(self, key: int) -> bool: ...
    def missing(self) -> list[int]: ...
    def take_yuv(
        self,
        key: int,
        planes: Sequence[tuple[int, int]],
        format: int,
        width: int,
        height: int,
        color_matrix: int,
        color_range: int,
        interlaced: bool,
    ) -> bool:
        """A plane is an address and a stride. Returns False for a frame that it cannot convert."""

    def take_rgb(self, key: int, plane: tuple[int, int]) -> None: ...

@final
class VideoDecoder:
    def __init__(
        self,
        ffmpeg: FFmpeg,
        name: str,
        extradata: bytes,
        options: dict[str, str],
        with_checksums: bool,
    ) -> None: ...
    @property
    def is_open(self) -> bool: ...
    def announce(self, kind: int, data: bytes) -> None: ...
    def decode(
        self, data: bytes, packets: NDArray[np.int64], drain: bool, renderer: FrameRenderer
    ) -> tuple[list[int], list[int], list[int]]: ...

def put_channels_first(
    threads: Threads,
    memory: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    frames: NDArray[np.int64],
    channels: int,
) -> None: ...
def count_line_ends(text: bytes, size: int) -> int: ...

@final
class CsvParser:
    def __init__(
        self,
        syntax: TextSyntax,
        decimal: str,
        thousands: str,
        missing: Sequence[str],
        slots: Sequence[int],
        data_width: int,
        classes: dict[str, int],
    ) -> None: ...
    def parse(
        self,
        threads: Threads,
        rows: TextRows,
        data: NDArray[Any],
        labels: NDArray[Any],
        verdicts: NDArray[np.int32],
    ) -> None:
        """`verdicts` has two rows: the fault and its column."""

def parse_libsvm(
    threads: Threads,
    rows: TextRows,
    base: int,
    width: int,
    sum_repeats: bool,
    weights: bool,
    doubles: bool,
    verdicts: NDArray[np.int32],
) -> tuple[NDArray[Any], ...]:
    """Entry counts, indices, values, label counts, labels, weights and qids."""

@final
class LogMel:
    """The logarithms of the mel bands of overlapping frames. See native/audio/log_mel.h."""

    def __init__(
        self,
        window: NDArray[np.float32],
        size: int,
        hop: int,
        bank: NDArray[np.float32],
        floor: float,
        preemphasis: float,
        removes_mean: bool,
    ) -> None: ...
    def run(self, wave: NDArray[np.float32], out: NDArray[np.float32]) -> None:
        """Fills (bands, frames)."""

def unpack_samples(
    data: NDArray[np.uint8], sample_type: int, channels: int, out: NDArray[np.float32], at: int
) -> bool:
    """Writes interleaved samples from column `at` on. False if any is not finite."""

def parse_mp3_header(data: bytes) -> tuple[int, int, int] | None:
    """The rate, the number of channels and the size in bytes of the frame that `data` begins."""

def find_mp3_frames(file: bytes, start: int, stop: int, fewest: int) -> bytes:
    """The bounds of a run of frames, as int64. See native/audio/mp3_frames.h."""

def create_memory_file() -> int: ...
def start_catching_messages() -> None:
    """Keeps what C libraries print on this thread. See native/audio/messages.h."""

def stop_catching_messages() -> bytes: ...
def frame_record(content: bytes) -> bytes:
    """A record as a .rec file stores it."""
