"""Sounds of ten seconds, to batches of 80 log-mel bands at 16 kHz.

flac    16 kHz mono FLAC
wav     44.1 kHz stereo WAV of 16 bits
mp3     44.1 kHz stereo MP3
window  a random ten seconds of five minutes of 16 kHz mono FLAC
"""

from argparse import Namespace
from pathlib import Path

WORKLOADS = ["flac", "wav", "mp3", "window"]
CONTESTANTS = ["feedline", "torchaudio", "torchcodec"]
UNIT = "sound"

BATCH, SECONDS, RATE, MELS = 16, 10, 16000, 80
FFT, WINDOW, HOP = 512, 400, 160


def prepare(folder: Path, options: Namespace) -> Path:
    from suites.audio.data import make_data

    return make_data(folder)
