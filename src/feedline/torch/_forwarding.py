"""Lets a module stand for another, of which it replaces a few names."""

import sys
from types import ModuleType
from typing import Any


def forward(name: str, original: ModuleType) -> None:
    """Makes the module `name` read and write the original's attributes, beside its own."""

    before: dict[str, Any] = {}

    class Forwarding(ModuleType):
        """A module whose missing attributes are those of the original."""

        def __getattr__(self, attribute: str) -> Any:
            if attribute.startswith("__") and attribute != "__version__":
                raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
            return getattr(original, attribute)

        def __setattr__(self, attribute: str, value: Any) -> None:
            # Settings such as MAX_IMAGE_PIXELS take effect only where the original reads them.
            is_own = attribute in vars(self) or attribute.startswith("__")
            if is_own or isinstance(value, ModuleType):
                super().__setattr__(attribute, value)
            else:
                if hasattr(original, attribute):
                    before.setdefault(attribute, getattr(original, attribute))
                setattr(original, attribute, value)

        def __delattr__(self, attribute: str) -> None:
            # Test tools undo a patch by deleting it, since the name was not in this module.
            if attribute in before:
                setattr(original, attribute, before.pop(attribute))
            else:
                super().__delattr__(attribute)

        def __dir__(self) -> list[str]:
            return sorted({*vars(self), *dir(original)})

    sys.modules[name].__class__ = Forwarding
