import itertools

import numpy as np

from support.pngs import GREY, KINDS, PALETTE, RGB, chunk, exif_chunk, png_of, samples_of

XMP = chunk(b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0<x tiff:Orientation="6"/>')


def seeds():
    """Eight bytes of choices, then a PNG file."""
    files = []
    for number, ((color, bits), size) in enumerate(itertools.product(KINDS, [(1, 5), (19, 23)])):
        alpha = {PALETTE: b"\x40", GREY: bytes(2), RGB: bytes(6)}.get(color, b"")
        before = [b"", chunk(b"tRNS", alpha), exif_chunk(number % 9), XMP, b""][number % 5]
        samples, piece = samples_of(*size, color, bits, number), [50, 9999][number % 3 > 0]
        files.append(
            png_of(
                samples,
                color,
                bits,
                number,
                number % 10,
                number % 7 % 5,
                before=before,
                piece=piece,
            )
        )
    # One whose history has to move, and one long enough to be remembered as sound.
    files.append(png_of(np.tile(samples_of(3, 400, RGB, 8), (80, 1, 1)), RGB, 8, 8, 9))
    files.append(png_of(samples_of(100, 100, RGB, 8), RGB, 8, 8))
    return [bytes((37 * n * i + i + 1) % 256 for i in range(8)) + f for n, f in enumerate(files)]
