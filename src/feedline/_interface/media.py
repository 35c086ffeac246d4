"""What the front ends need to know of videos and sounds."""

from feedline._backends.video_clips import Clips
from feedline._codecs.audio.columns import describe_sounds
from feedline._sources.opening_media import medium_of

__all__ = ["Clips", "describe_sounds", "medium_of"]
