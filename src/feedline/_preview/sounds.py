"""Draws a waveform or a spectrogram."""

from typing import Any

import numpy as np
from PIL import Image

from feedline._preview.pixels import on_host, stretched

_HEIGHT, _WIDTH = 112, 224
_PAPER, _INK = (244, 244, 244), (36, 84, 150)


def sound_picture(sound: Any, length: int, is_spectrogram: bool) -> Image.Image:
    """Of the first channel. What lies past `length` is padding, and stays blank."""
    values = on_host(sound)
    values = values.reshape(-1, *values.shape[-1 - is_spectrogram :])[0]
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), _PAPER)
    width = max(round(_WIDTH * length / values.shape[-1]), 1)
    if is_spectrogram:  # with the low frequencies at the bottom
        own = stretched(values[::-1, :length, None], channels_last=True)
        picture.paste(own.resize((width, _HEIGHT), Image.Resampling.BOX))
    else:
        picture.paste(_INK, mask=_envelope(values[:length], width))
    return picture


def _envelope(wave: Any, width: int) -> Image.Image:
    """Each column reaches from its lowest sample to its highest."""
    starts, wave = np.arange(width) * len(wave) // width, np.nan_to_num(wave)
    scale = (_HEIGHT - 1) / 2 / max(np.abs(wave).max(), 1e-9)
    lows, highs = (each.reduceat(wave, starts) * scale for each in (np.minimum, np.maximum))
    levels = (_HEIGHT - 1) / 2 - np.arange(_HEIGHT)[:, None]
    covered = (levels >= lows - 0.5) & (levels <= highs + 0.5)
    return Image.fromarray(np.pad(covered, [(0, 0), (0, _WIDTH - width)]))
