import itertools

from support.images import encode, picture


def seeds():
    """Eight bytes of choices, then a JPEG file."""
    files = []
    shapes = [(1, 5), (17, 33), (40, 90)]
    for number, (shape, sampling, restarts) in enumerate(
        itertools.product(shapes, [None, 0, 1, 2], [0, 3])
    ):
        options = {"subsampling": sampling} if sampling is not None else {}
        file = encode(
            picture(*shape, number, 1 if sampling is None else 3),
            quality=[20, 75, 100][number % 3],
            optimize=number % 5 < 2,
            restart_marker_blocks=restarts,
            orientation=number % 9 if number % 4 == 0 else None,
            **options,
        )
        files.append(bytes((37 * number * i + i) % 256 for i in range(8)) + file)
    return [*files, bytes(8) + encode(picture(9, 9), xmp=b'<x tiff:Orientation="6"/>')]
