"""Parses LibSVM rows, and learns what holds for a whole file."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._runtime.index_cache import Index, to_json
from feedline._runtime.workers import Workers
from feedline._sources.tables.faults import Fault, faults_in, new_verdicts, quoted
from feedline._sources.tables.rounding import first_rounded, has_large
from feedline._sources.tables.scan import Chunk
from feedline._types import Floats, Ints

LARGEST_INDEX = 2**32 - 1


class Parsed(NamedTuple):
    """Some rows in compressed sparse form. A row that failed is empty."""

    entry_counts: Ints
    indices: Ints
    values: NDArray[Any]
    label_counts: Ints
    labels: Floats
    weights: NDArray[np.float32]  # NaN for none
    qids: Ints  # -1 for none
    verdicts: NDArray[np.int32]


class Rules(NamedTuple):
    """How rows are parsed. All but `doubles` match SparseRules in native/text/libsvm.h."""

    base: int = 0
    width: int = LARGEST_INDEX + 1
    sum_repeats: bool = True
    weights: bool = True
    doubles: bool = False

    def parse(self, rows: _native.TextRows, workers: Workers) -> Parsed:
        """Parses rows on the native threads."""
        verdicts = new_verdicts(len(rows))
        return Parsed._make(
            (*_native.parse_libsvm(workers.native, rows, *self, verdicts), verdicts)
        )

    def causes(self, rows: _native.TextRows, parsed: Parsed) -> dict[int, str]:
        """Explains each row that failed, under its position."""
        faults = faults_in(parsed.verdicts)
        return {row: self._explain(fault, column, rows[row]) for row, fault, column in faults}

    def _explain(self, fault: Fault, column: int, row: bytes) -> str:
        word = re.split(rb"[ \t#]", row[column:], maxsplit=1)[0]
        reasons = {
            Fault.NOT_A_PAIR: "is not of the form index:value",
            Fault.NOT_WHOLE: "is not a whole number",
            Fault.OUT_OF_RANGE: "has a number that is too large"
            + "; pass dtype='float64'" * (not self.doubles),
            Fault.REPEATED_INDEX: "repeats an index of its row; pass repeats='sum' to add them up",
            Fault.INDEX_OUT_OF_RANGE: (
                f"has an index outside {self.base} to {self.base + self.width - 1}; check base= "
                f"(is the file {'zero' if self.base else 'one'}-based?) and width=. No index may "
                f"exceed {LARGEST_INDEX:,}"
            ),
        }
        return f"column {column + 1}: {quoted(word)} {reasons.get(fault, 'is not a number')}"


class Facts(NamedTuple):
    """What holds for the good rows of some text."""

    has_index_zero: int = 0
    largest_index: int = 0
    has_labels: int = 0
    has_several_labels: int = 0
    has_fractional_labels: int = 0
    has_qids: int = 0
    has_weights: int = 0
    # Whether some label:weight cannot be the index:value of a row without a label.
    weights_are_certain: int = 0

    def merged(self, other: "Facts") -> "Facts":
        """What holds for both texts together."""
        return Facts(*map(max, self, other))


class FactFinder:
    """The ScanVisitor that collects a file's Facts, and any number that float32 would round."""

    def __init__(self, rules: Rules, workers: Workers) -> None:
        self._rules = rules._replace(sum_repeats=True)  # the width must not depend on it
        self._workers = workers
        self._facts = Facts()
        self._first_weight_line = 0
        self._rounded: Index = {}

    def __repr__(self) -> str:
        return f"FactFinder({self._rules}, version=2)"

    def visit(self, chunk: Chunk) -> None:
        parsed = self._rules.parse(chunk.rows, self._workers)
        weighted = (~np.isnan(parsed.weights)).nonzero()[0]
        if len(weighted) and not self._first_weight_line:
            self._first_weight_line = chunk.place_of(weighted[0]).line
        facts = Facts(
            int(parsed.indices.min(initial=1) == 0),
            int(parsed.indices.max(initial=0)),
            int(len(parsed.labels) > 0),
            int(parsed.label_counts.max(initial=0) > 1),
            int(not _are_whole(parsed.labels).all()),
            int((parsed.qids != -1).any()),
            int(len(weighted) > 0),
            int(len(weighted) > 0 and not _could_be_indices(parsed, weighted)),
        )
        self._facts = self._facts.merged(facts)
        if "rounded_label" not in self._rounded and has_large(parsed.labels):
            self._find_rounded_label(chunk, parsed)
        if "rounded_data" not in self._rounded and has_large(parsed.values):
            exact = self._rules._replace(doubles=True).parse(chunk.rows, self._workers)
            self._find_rounded_value(chunk, exact)

    def findings(self) -> Index:
        line = np.array(self._first_weight_line)
        return {"facts": np.array(self._facts), "weight_line": line} | self._rounded

    def _find_rounded_label(self, chunk: Chunk, parsed: Parsed) -> None:
        rows = np.repeat(np.arange(len(chunk.rows)), parsed.label_counts)

        def text_of(place: int) -> str:
            labels = chunk.rows[rows[place]].split()[0].partition(b":")[0].split(b",")
            return labels[place - int(rows.searchsorted(rows[place]))].decode(errors="replace")

        if (place := first_rounded(parsed.labels, np.zeros_like(rows), text_of)) is not None:
            line = chunk.place_of(rows[place]).line
            self._rounded["rounded_label"] = to_json([line, "the label", text_of(place)])

    def _find_rounded_value(self, chunk: Chunk, parsed: Parsed) -> None:
        rows = np.repeat(np.arange(len(chunk.rows)), parsed.entry_counts)

        def text_of(place: int) -> str:
            pair = rb"(?<!\S)0*%d:(\S+)" % parsed.indices[place]
            values: list[bytes] = re.findall(pair, chunk.rows[rows[place]].partition(b"#")[0])
            return values[-1].decode()

        if (place := first_rounded(parsed.values, parsed.indices, text_of)) is not None:
            where = chunk.place_of(rows[place]).line, f"index {parsed.indices[place]}"
            self._rounded["rounded_data"] = to_json([*where, text_of(place)])


def _are_whole(labels: Floats) -> Any:
    return (labels == np.trunc(labels)) & (np.abs(labels) <= 2.0**53)


def _could_be_indices(parsed: Parsed, rows: Ints) -> bool:
    """Whether these rows' labels are all numbers that could be their first index."""
    labels = parsed.labels[parsed.label_counts.cumsum()[rows] - 1]
    starts = (parsed.entry_counts.cumsum() - parsed.entry_counts)[rows]
    following = np.where(
        parsed.entry_counts[rows] > 0, np.append(parsed.indices, 0)[starts], np.inf
    )
    alone = (parsed.label_counts[rows] == 1) & (parsed.qids[rows] == -1)
    return bool((alone & _are_whole(labels) & (labels >= 0) & (labels != following)).all())
