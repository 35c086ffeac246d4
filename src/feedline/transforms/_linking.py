"""Completes the transforms that depend on the recipe around them."""

from dataclasses import replace

from feedline.transforms._chain import Chain
from feedline.transforms._combining import Combining, linked
from feedline.transforms._recipe import Phase
from feedline.transforms._tracking import TrackGeometry


def combines(phase: Phase) -> bool:
    """Whether it has a transform that needs partners."""
    return _has(phase, Combining)


def completed(phase: Phase) -> Phase:
    """Returns the phase as an executor runs it. Every transform keeps its random numbers."""
    trunk = phase.trunk
    if _has(phase, TrackGeometry):
        trunk = Chain((TrackGeometry(), *trunk.transforms))
    trunk = linked(trunk)
    return replace(phase, trunk=trunk, views=[linked(v, trunk.transforms) for v in phase.views])


def _has(phase: Phase, kind: type) -> bool:
    chains = (phase.trunk, *phase.views)
    return any(isinstance(leaf, kind) for chain in chains for leaf in chain.leaves())
