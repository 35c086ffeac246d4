"""Tells Hugging Face's Accelerate where an epoch ends, as its own loaders do.

`accumulate` then steps the optimizer at the last batch, and `gather_for_metrics` drops the padding.
"""

import sys
from typing import Any


def gradient_state() -> Any:
    """Returns Accelerate's record of the running loaders, or None without an Accelerator."""
    state = sys.modules.get("accelerate.state")
    return state.GradientState() if state and state.GradientState._shared_state else None


class EpochEnd:
    """Represents one pass in Accelerate's record of the running loaders.

    Attributes:
        remainder: the real rows of all ranks in the last step, or -1 if it has no padding.
    """

    def __init__(self, state: Any, remainder: int) -> None:
        self.end_of_dataloader, self.remainder = False, remainder
        self._state = state
        state._add_dataloader(self)

    def leave(self) -> None:
        """Removes the pass from the record."""
        if self in self._state.dataloader_references:
            self._state._remove_dataloader(self)
