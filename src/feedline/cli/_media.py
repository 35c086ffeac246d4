"""What `info`, `check` and `preview` do for videos and sounds."""

import collections
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline import Audio, BadSamples, Schema, Video
from feedline._interface.formats import stored_pictures
from feedline._interface.media import Clips, describe_sounds
from feedline.cli._sweep import Part
from feedline.transforms import CenterCrop

_DIGESTED_AT_ONCE = 1 << 22

# What `info` shows of each file: numbers are summarised, and words are counted.
Facts = dict[str, float | str]


def facts_of(part: Part, name: str) -> list[Facts]:
    """From the files' headers and indexes. Raises BadSamples."""
    if isinstance(part.source.schema[name], Audio):
        return [
            {"seconds": s.seconds, "rate": s.rate, "channels": s.channels, "encoding": s.format}
            for s in _sounds(part, name, decode=False)
        ]
    return [
        {
            **dict(zip(("height", "width"), index.size(upright=True), strict=True)),
            "frames": len(index),
            "seconds": index.duration,
            "rate": len(index) / index.duration,
            "encoding": index.stream.codec,
        }
        for index in (video.index for video in _clips(part, name).videos)
    ]


def summary_of(facts: Sequence[Facts]) -> dict[str, Any]:
    summary: dict[str, Any] = {"measured": len(facts)}
    for key, first in facts[0].items():
        values = [each[key] for each in facts]
        if isinstance(first, str):
            summary[key] = dict(collections.Counter(values).most_common())
        else:
            spread = np.quantile(np.array(values), [0, 0.5, 1], method="lower").round(3).tolist()
            summary[key] = dict(zip(("min", "median", "max"), spread, strict=True))
    return summary


def verified(part: Part, name: str) -> list[bytes]:
    """Decodes every frame or sample, and gives what tells each file from others."""
    kind = part.source.schema[name]
    if isinstance(kind, Audio):
        _sounds(part, name, decode=True)
        return list(
            map(bytes, stored_pictures(kind._prepared(name, part.stored[name]), part.workers))
        )
    part.rendered([CenterCrop(1)], Schema({name: kind}))
    digests = []
    for video in _clips(part, name).videos:
        digests.append(digest := hashlib.sha256())
        with video.stored.reading() as file:
            while data := file.read(_DIGESTED_AT_ONCE):
                digest.update(data)
    return [digest.digest() for digest in digests]


def usual_steps(kind: Video | Audio, summary: dict[str, Any]) -> list[str]:
    """A recipe for such files, as Python."""
    if isinstance(kind, Video):
        return ["T.Clip(16, stride=4)", "T.RandomResizedCrop(224)", "T.ToTensor()"]
    seconds = min(max(round(summary["seconds"]["median"]), 1), 10)
    return ["T.DecodeAudio(16000)", f"T.AudioCrop({seconds}.0)", "T.LogMel(80)"]


def _sounds(part: Part, name: str, decode: bool) -> list[Any]:
    column = part.source.schema[name]._prepared(name, part.stored[name])
    sounds = describe_sounds(column, part.workers, decode)
    if causes := {row: cause for row, cause in enumerate(sounds) if isinstance(cause, str)}:
        raise BadSamples(causes)
    return sounds


def _clips(part: Part, name: str) -> Clips:
    clips: Clips = part.opened(Schema({name: part.source.schema[name]}))._image.pictures
    return clips
