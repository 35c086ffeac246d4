"""A stand-in for `PIL.Image`, whose `open` decodes JPEG and PNG natively and lazily."""

from typing import TYPE_CHECKING

import PIL.Image

from feedline.torch import _forwarding
from feedline.torch._lazy import open

if TYPE_CHECKING:
    from PIL.Image import *  # noqa: F403

__all__ = ["open"]

_forwarding.forward(__name__, PIL.Image)
