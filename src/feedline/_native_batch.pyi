import numpy as np
from numpy.typing import NDArray

from feedline._native import Threads

def mix_images(threads: Threads, images: NDArray[np.uint8], dtype: int, weight: float) -> None:
    """Blends each row, the bytes of an image, with the row before it, in place."""
