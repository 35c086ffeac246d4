"""Writes voice-like sounds: a wavering tone with overtones, in syllables, over some noise."""

import os
from pathlib import Path

import numpy as np
import soundfile

from suites.audio import SECONDS

# Each workload's extension, rate, channels and length in seconds.
FORMS = {
    "flac": ("flac", 16000, 1, SECONDS),
    "wav": ("wav", 44100, 2, SECONDS),
    "mp3": ("mp3", 44100, 2, SECONDS),
    "window": ("flac", 16000, 1, 300),
}
DISTINCT, FILES = 8, 128


def make_data(parent: Path) -> Path:
    root = parent / "audio"
    if not (root / "complete").exists():
        for workload, (extension, rate, channels, seconds) in FORMS.items():
            (folder := root / workload).mkdir(parents=True, exist_ok=True)
            paths = [folder / f"{number:03}.{extension}" for number in range(FILES)]
            for number, path in enumerate(paths):
                path.unlink(missing_ok=True)
                if number < DISTINCT:
                    soundfile.write(path, voice(rate, channels, seconds, number), rate)
                else:
                    os.link(paths[number % DISTINCT], path)
        (root / "complete").touch()
    return root


def voice(rate: int, channels: int, seconds: int, seed: int) -> np.ndarray:
    time = np.arange(SECONDS * rate) / rate
    phase = (900 + 50 * seed) * time + 40 * np.sin(5 * time)
    tone = 0.1 * np.sin(9 * time) ** 2 * sum(np.sin(k * phase) / k for k in range(1, 30))
    noise = np.random.default_rng(seed).normal(0, 0.004, (seconds * rate, channels))
    return np.tile(tone, seconds // SECONDS)[:, None] + noise
