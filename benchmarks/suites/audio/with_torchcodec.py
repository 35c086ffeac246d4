"""TorchCodec decodes and resamples, and torchaudio makes the spectrogram."""

import random
from collections.abc import Callable
from pathlib import Path

import torch
from torchcodec.decoders import AudioDecoder

from suites.audio import RATE, SECONDS
from suites.audio.peers import epoch_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    def load(path: Path) -> torch.Tensor:
        decoder = AudioDecoder(path, sample_rate=RATE, num_channels=1)
        if workload != "window":
            return decoder.get_all_samples().data[0]
        start = random.randrange(int(decoder.metadata.duration_seconds) - SECONDS)
        return decoder.get_samples_played_in_range(start, start + SECONDS).data[0]

    return epoch_of(folder / workload, load, threads)
