import itertools

from support.images import encode, picture
from support.progressive import SCRIPTS, blocks_of, write


def seeds():
    """Eight bytes of choices, then a JPEG file."""
    files = []
    shapes = [(1, 5), (17, 33), (40, 90)]
    for number, (progressive, shape, sampling, restarts) in enumerate(
        itertools.product([False, True], shapes, [None, 0, 1, 2], [0, 3])
    ):
        options = {"subsampling": sampling} if sampling is not None else {}
        file = encode(
            picture(*shape, number, 1 if sampling is None else 3),
            quality=[20, 75, 100][number % 3],
            optimize=number % 5 < 2,
            progressive=progressive,
            restart_marker_blocks=restarts,
            orientation=number % 9 if number % 4 == 0 else None,
            **options,
        )
        files.append(bytes((37 * number * i + i) % 256 for i in range(8)) + file)
    for number, script in enumerate(SCRIPTS.values()):
        files.append(bytes([number] * 8) + write(blocks_of(20, 37, (2, 2), number), script, number))
    return [*files, bytes(8) + encode(picture(9, 9), xmp=b'<x tiff:Orientation="6"/>')]
