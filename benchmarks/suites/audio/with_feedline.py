from collections.abc import Callable
from pathlib import Path

import feedline as fl
from feedline import transforms as T
from suites.audio import BATCH, MELS, RATE, SECONDS

RECIPE = [T.DecodeAudio(RATE), T.AudioCrop(SECONDS), T.LogMel(MELS)]


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    source = fl.AudioFolder(folder / workload)
    loader = fl.Loader(source, RECIPE, batch_size=BATCH, shuffle=True, threads=threads)
    return lambda: sum(len(sounds) for sounds, _ in loader)
