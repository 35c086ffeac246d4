"""RandAugment as the timm library defines it."""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedline import _checks
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._types import Floats, Ints
from feedline.transforms._base import Transform
from feedline.transforms._fill import Fill, fills_of
from feedline.transforms._interpolation import Interpolation, check_sampling
from feedline.transforms._operations import Operation, apply_operations

_FULL_MAGNITUDE = 10
_UNIFORM_ABOVE = 100
_ENHANCEMENTS = ("Color", "Contrast", "Brightness", "Sharpness")

# By name. `m` is the magnitude over 10, and `s` the sign.
_PLAIN = {
    operation.name: operation
    for operation in [
        *map(Operation, ("AutoContrast", "Equalize", "Invert")),
        Operation("Rotate", lambda m, s, _: s * m * 30),
        Operation("Posterize", lambda m, *_: np.floor(m * 4)),
        Operation("Solarize", lambda m, *_: np.floor(m * 256)),
        Operation("SolarizeAdd", lambda m, *_: np.floor(m * 110)),
        *(Operation(name, lambda m, *_: m * 1.8 + 0.1) for name in _ENHANCEMENTS),
        *(Operation(name, lambda m, s, _: s * m * 0.3) for name in ("ShearX", "ShearY")),
        Operation("TranslateX", lambda m, s, plan: s * m * 0.45 * plan.widths),
        Operation("TranslateY", lambda m, s, plan: s * m * 0.45 * plan.heights),
    ]
}
# In these every operation grows stronger with the magnitude.
_INCREASING = _PLAIN | {
    operation.name: operation
    for operation in [
        Operation("Posterize", lambda m, *_: 4 - np.floor(m * 4)),
        Operation("Solarize", lambda m, *_: 256 - np.floor(m * 256)),
        *(Operation(name, lambda m, s, _: (1 + s * m * 0.9).clip(0.1)) for name in _ENHANCEMENTS),
    ]
}
_NAMED = _INCREASING | {
    "Desaturate": Operation("Color", lambda m, *_: (0.5 - m / 2).clip(0)),
    "GaussianBlur": Operation("GaussianBlur", lambda m, *_: (0.1 + m * 1.9).clip(max=2)),
}

# The sets that "t" chooses, with the weights of their operations.
_THREE = ("Solarize", "Desaturate", "GaussianBlur")
_GEOMETRY = {"Rotate": 3.0, "ShearX": 2.0, "ShearY": 2.0}
_MINOR = ("Posterize", "Contrast", "Brightness", "Equalize", "Invert")
_MODERATE = ("Color", "Sharpness", "AutoContrast")
_WEIGHTED = {
    "3aw": _GEOMETRY | dict.fromkeys(_THREE, 6.0) | dict.fromkeys(_MINOR + _MODERATE, 1.0),
    "weights": _GEOMETRY
    | {"TranslateX": 1.0, "TranslateY": 1.0}
    | dict.fromkeys(_MODERATE, 0.25)
    | dict.fromkeys((*_MINOR, "Solarize", "SolarizeAdd"), 0.05),
}


class _Settings(NamedTuple):
    """The parts of a configuration string, under timm's names for them."""

    m: float = _FULL_MAGNITUDE
    n: float = 2
    p: float = 0.5
    mstd: float = 0
    mmax: float = _FULL_MAGNITUDE
    inc: float = 0
    t: str = ""


@dataclass(frozen=True)
class TimmRandAugment(Transform):
    """timm's RandAugment, from its configuration string."""

    acts_on = "all"

    config: str
    interpolation: Interpolation
    fill: Fill

    def __post_init__(self) -> None:
        if not isinstance(self.config, str):
            raise TypeError(f"timm's configuration must be a string, not {self.config!r}")
        _parse(self.config)
        check_sampling(self)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        settings = _parse(self.config)
        operations, layers = _choose(settings, rng)
        for choices in layers:
            if settings.mstd > _UNIFORM_ABOVE:
                magnitudes = rng.uniform(0, settings.m)
            else:
                magnitudes = settings.m + settings.mstd * rng.normal()
            strengths = magnitudes.clip(0, settings.mmax or _FULL_MAGNITUDE) / _FULL_MAGNITUDE
            taken = np.where(rng.chance(settings.p), choices, -1)
            apply_operations(
                plan, rng, operations, taken, strengths, self.interpolation, fills_of(self.fill)
            )


def _choose(settings: _Settings, rng: BatchRNG) -> tuple[list[Operation], list[Ints]]:
    """Returns the operations, and each round's choices among them."""
    if weights := _WEIGHTED.get(settings.t):
        # Without replacement: in the order in which exponential clocks of those rates ring.
        waits: list[Floats] = [-np.log1p(-rng.uniform()) / rate for rate in weights.values()]
        return [_NAMED[name] for name in weights], list(np.argsort(waits, 0)[: int(settings.n)])
    names = _THREE if settings.t == "3a" else _PLAIN
    operations = [(_NAMED if settings.inc or settings.t else _PLAIN)[name] for name in names]
    return operations, [rng.below(len(operations)) for _ in range(int(settings.n))]


@functools.cache
def _parse(config: str) -> _Settings:
    kind, *sections = config.split("-")
    _checks.choice(f"the first part of {config!r}", kind, ["rand"])
    numbers, operations = {}, ""
    for section in sections:
        if section.startswith("t"):
            operations = _checks.choice(f"t in {config!r}", section[1:], ["3a", *_WEIGHTED])
        elif section == "mstdinf":
            raise ValueError(
                f"timm passes over the part 'mstdinf' of {config!r}; leave it out to do the same, "
                f"or write {config.replace('mstdinf', 'mstd101')!r} for uniform magnitudes"
            )
        elif match := re.fullmatch(r"(m|n|mmax|inc)(\d+)|(p|mstd)(\d+\.?\d*)", section):
            key, value = filter(None, match.groups())
            numbers[key] = float(value)
        else:
            raise ValueError(
                f"{config!r} has the part {section!r}; a part is m, n, mmax or inc with a whole "
                "number, p or mstd with a number, or t with a name"
            )
    settings = _Settings(**numbers, t=operations)
    _checks.real(f"p in {config!r}", settings.p, 0, 1)
    _checks.real(f"n in {config!r}", settings.n, 0, len(_WEIGHTED.get(operations, range(100))))
    return settings
