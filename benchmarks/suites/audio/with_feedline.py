from collections.abc import Callable
from pathlib import Path

import feedline as fl
from feedline import transforms as T
from suites.audio import BATCH, MELS, RATE, SECONDS


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    steps = [T.DecodeAudio(RATE), T.AudioCrop(SECONDS), T.LogMel(MELS)]
    source = fl.AudioFolder(folder / workload)
    loader = fl.Loader(source, steps, batch_size=BATCH, shuffle=True, threads=threads)
    return lambda: sum(len(sounds) for sounds, _ in loader)
