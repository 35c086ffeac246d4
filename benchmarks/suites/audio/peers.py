"""The DataLoader and the spectrogram that both peers use."""

from collections.abc import Callable
from pathlib import Path

import torch
import torchaudio

from suites.audio import BATCH, FFT, HOP, MELS, RATE, WINDOW

Load = Callable[[Path], torch.Tensor]


class Sounds(torch.utils.data.Dataset):
    def __init__(self, folder: Path, load: Load) -> None:
        self._paths, self._load = sorted(folder.iterdir()), load
        self._mel = torchaudio.transforms.MelSpectrogram(RATE, FFT, WINDOW, HOP, n_mels=MELS)

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        return self._mel(self._load(self._paths[index])).clamp_(min=1e-10).log_()


def epoch_of(folder: Path, load: Load, threads: int) -> Callable[[], int]:
    """One thread's work is done without a worker process, which would only add to its cost."""
    torch.set_num_threads(1)
    workers = {"num_workers": threads, "persistent_workers": True} if threads > 1 else {}
    loader = torch.utils.data.DataLoader(Sounds(folder, load), BATCH, shuffle=True, **workers)
    return lambda: sum(map(len, loader))
