"""Where a loader's time goes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

# Below this share of the time spent waiting, a faster loader would hardly speed the loop up.
_NEGLIGIBLE_WAIT = 0.05
# A stage that one thread runs for this share of the time sets the pace.
_BINDING_SHARE = 0.7
_ONE_THREAD = (
    "your data set is called from one thread at a time; if __getitem__ shares no file handle, "
    "buffer or random seed between calls, give the class `thread_safe = True`"
)


@dataclass(frozen=True)
class Stats:
    """Where a loader's time has gone since it was made. Times are in seconds.

    Attributes:
        batches: how many batches it has delivered.
        reading: the time spent fetching samples, summed over the loader's threads.
        decoding: the time spent decoding them, summed likewise.
        transforming: the time spent in transforms, summed likewise.
        waiting: how long the consumer has waited for batches.
        consuming: how long the consumer has spent between getting a batch and asking for the next.
        marks_hit_rate: the share of JPEGs that were decoded from stored seek marks.
        truncated: the images accepted with pixels missing, under `T.Decode(truncated=True)`.
        bottleneck: whether the loader or the consumer is slower; None before a pass's second batch.
        limit: what keeps a loader that is the slower from using its threads, if that is known.
    """

    batches: int
    reading: float
    decoding: float
    transforming: float
    waiting: float
    consuming: float
    marks_hit_rate: float
    truncated: int
    bottleneck: Literal["loader", "consumer"] | None
    limit: str | None = None

    def __getitem__(self, name: str) -> Any:
        """An attribute by its name."""
        return vars(self)[name]

    def __str__(self) -> str:
        verdict = f"the {self.bottleneck} is the slower" if self.bottleneck else "too early to say"
        return (
            f"{self.batches:,} batches; {verdict}\n"
            f"consumer: {self.waiting:.2f} s waiting, {self.consuming:.2f} s working\n"
            f"threads:  {self.reading:.2f} s reading, {self.decoding:.2f} s decoding, "
            f"{self.transforming:.2f} s transforming\n"
            f"seek marks: {self.marks_hit_rate:.0%} found"
        ) + (f"\nlimit: {self.limit}" if self.limit else "")


def summarise(totals: Mapping[str, float], native: tuple[int, int, int, int, int]) -> Stats:
    """Combines the totals that Python has kept by name with the counters of native code."""
    reading, decoding, transforming, hits, misses = native
    # Nothing can be ready when a pass begins, so that wait says nothing of who is slower.
    slow = totals["waiting"] > _NEGLIGIBLE_WAIT * (totals["waiting"] + totals["consuming"])
    elapsed = totals["starting"] + totals["waiting"] + totals["consuming"]
    serial = slow and totals["serial"] > _BINDING_SHARE * elapsed
    return Stats(
        batches=int(totals["batches"]),
        reading=reading / 1e9 + totals["reading"],
        decoding=decoding / 1e9 + totals["decoding"],
        transforming=transforming / 1e9 + totals["transforming"],
        waiting=totals["starting"] + totals["waiting"],
        consuming=totals["consuming"],
        marks_hit_rate=hits / max(hits + misses, 1),
        truncated=int(totals["truncated"]),
        bottleneck=("loader" if slow else "consumer") if totals["consuming"] else None,
        limit=_ONE_THREAD if serial else None,
    )
