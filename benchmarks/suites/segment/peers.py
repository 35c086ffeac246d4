"""The DataLoader that both peers run in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from suites.segment import BATCH, pairs_in


class Pairs(torch.utils.data.Dataset):
    def __init__(self, folder: Path, load: Callable[[str, str], Any]) -> None:
        self._pairs, self._load = pairs_in(folder), load

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> Any:
        return self._load(*self._pairs[index])


def epoch_of(folder: Path, load: Callable[[str, str], Any], threads: int) -> Callable[[], int]:
    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(
        Pairs(folder, load), BATCH, shuffle=True, num_workers=threads, persistent_workers=True
    )
    return lambda: sum(len(images) for images, _ in loader)
