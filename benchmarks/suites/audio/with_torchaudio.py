"""soundfile decodes, soxr resamples, and torchaudio makes the spectrogram."""

import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch

from suites.audio import RATE, SECONDS
from suites.audio.peers import epoch_of


def load(path: Path) -> torch.Tensor:
    with soundfile.SoundFile(path) as file:
        rate, count = file.samplerate, SECONDS * file.samplerate
        if file.frames > count:
            file.seek(random.randint(0, file.frames - count))
        wave = file.read(count, "float32")
    wave = wave if wave.ndim == 1 else wave @ np.float32([0.5, 0.5])
    return torch.from_numpy(wave if rate == RATE else soxr.resample(wave, rate, RATE))


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    return epoch_of(folder / workload, load, threads)
