"""Sparse rows in the text format of LIBSVM and SVMlight."""

import functools
from typing import Any, Literal

import numpy as np

from feedline import _checks
from feedline._data.tensor_batch import TensorBatch
from feedline._errors import BadSamples, DataError
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.index_cache import Index
from feedline._runtime.workers import Workers
from feedline._sources.base import read_only
from feedline._sources.combining.matching import Numbering
from feedline._sources.csv_format import Syntax
from feedline._sources.indexing import all_cores
from feedline._sources.tables.libsvm_rows import LARGEST_INDEX, FactFinder, Facts, Parsed, Rules
from feedline._sources.tables.rounding import refuse_rounded
from feedline._sources.tables.row_table import RowTable, entry_limits
from feedline._sources.tables.scan import index_of, text_start
from feedline._sources.tables.sparse_rows import SparseRows
from feedline._sources.tables.text_source import (
    Paths,
    TextSource,
    in_label_file,
    in_parts,
    open_files,
    table_schema,
)
from feedline._types import Ints

_TYPES = ("float32", "float64")
_SYNTAX = Syntax(" ", "#", spreadsheet=False)


class LibSVM(TextSource):
    """One sample for each line `label[,label...][:weight] [qid:n] index:value ... [# comment]`.

    It unpacks as `data, label`. The data of a batch is a SciPy `csr_array` or a CSR tensor of
    PyTorch, with sorted indices. Batches also have `qid` and `weight` if any row does.

    Args:
        path: a file, a folder, a pattern or a list of these, plain or in gzip, bzip2 or xz.
        width: the number of columns. By default, up to the largest index in the files.
        base: the index of the first column. By default 0 if that index occurs, and otherwise 1.
            Where it does not occur, `width` needs `base`.
        dense: deliver ordinary arrays.
        dtype: float32 or float64. By default float32, unless that would round a whole number,
            which is refused.
        repeats: "sum" adds the values of an index that a row repeats; "error" makes it a bad row.
        multilabel: deliver each row's labels as a list, in a TensorBatch. By default, if any row
            has several.
        weights: whether a pair at the very start of a line is label:weight, or a feature.
        label_file: rows whose pairs are the labels, as a path or as a LibSVM of its own.
        encoding: by default UTF-8, or what a byte-order mark says.
        cache_dir: where the index and large unpacked files are kept. False keeps none.

    Attributes:
        width: the number of columns, as given or found. Pass it on to the source of a test set.
        base: the index of the first column, which a test set needs too.
    """

    def __init__(
        self,
        path: Paths,
        *,
        width: int | None = None,
        base: Literal[0, 1] | None = None,
        dense: bool = False,
        dtype: Any = None,
        repeats: Literal["sum", "error"] = "sum",
        multilabel: bool | None = None,
        weights: bool | None = None,
        label_file: "Paths | LibSVM | None" = None,
        encoding: str | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        if width is not None:
            width = _checks.integer("width", width, 1, LARGEST_INDEX + 1)
        if base is not None:
            _checks.integer("base", base, 0, 1)
        for name, flag in (("multilabel", multilabel), ("weights", weights)):
            if flag is not None:
                _checks.boolean(name, flag)
        if multilabel and label_file is not None:
            raise ValueError("pass multilabel or label_file, not both")
        self._dense = _checks.boolean("dense", dense)
        rules = Rules(
            sum_repeats=_checks.choice("repeats", repeats, ("sum", "error")) == "sum",
            weights=weights is None or bool(weights),
            doubles=dtype is not None and _checks.number_type("dtype", dtype, _TYPES) == np.float64,
        )

        cache = cache_folder(cache_dir)
        files = open_files(path, encoding, cache)
        indexes = []
        with all_cores() as workers:
            for file, limit in zip(files, entry_limits(files), strict=True):
                visitors = [FactFinder(rules, workers)]
                indexes.append(index_of(file, _SYNTAX, text_start(file), limit, visitors, cache))
        self._table = RowTable(files, _SYNTAX, indexes)
        if not len(self):
            raise DataError("it has no rows of data", files[0].origin)
        facts = functools.reduce(
            Facts.merged, (Facts(*index["facts"].tolist()) for index in indexes)
        )
        if weights is None and facts.has_weights and not facts.weights_are_certain:
            raise self._doubt_of_weights(indexes)
        if facts.has_several_labels and not (facts.largest_index or facts.has_index_zero or width):
            raise self._error(0, "column 1: no row has an index:value; read a table with fl.CSV")
        if width is not None and base is None and not facts.has_index_zero:
            raise DataError(
                "index 0 does not occur, so the columns may count from 0 or from 1, and width= "
                "does not say which; pass base=1 or base=0, or for a test set base=train.base",
                files[0].origin,
            )
        if dtype is None:
            refuse_rounded(files, indexes, "rounded_data", "dtype")
            if facts.has_fractional_labels and label_file is None:
                refuse_rounded(files, indexes, "rounded_label", "dtype")

        self._facts = facts
        self.base = int(not facts.has_index_zero if base is None else base)
        self.width = width or max(facts.largest_index + 1 - self.base, 1)
        self._rules = rules._replace(base=self.base, width=self.width)
        self._multilabel = bool(facts.has_several_labels if multilabel is None else multilabel)
        if label_file is not None and not isinstance(label_file, LibSVM):
            label_file = LibSVM(
                label_file,
                base=base,
                dense=dense,
                dtype=dtype,
                repeats=repeats,
                encoding=encoding,
                cache_dir=cache_dir,
            )
        self._label_file = label_file
        self._numbering: dict[str, Numbering] = {"data": Numbering(self.base, self.width)}
        if label_file is not None:
            self._require_same_length(label_file._table)
            self._numbering["label"] = label_file._numbering["data"]
        labelled = facts.has_labels or self._multilabel or label_file is not None
        others = ["qid"] * bool(facts.has_qids) + ["weight"] * bool(facts.has_weights)
        self.schema = table_schema(bool(labelled), *others)

    @functools.cached_property
    def labels(self) -> Any:
        """Every row's label, or None if there are none. The first use reads the whole file."""
        if "label" not in self.schema:
            return None
        parts = []
        with all_cores() as workers:
            for indices in in_parts(self._table):
                try:
                    parts.append(self.read(indices, workers)["label"])
                except BadSamples as bad:
                    raise self._first_error(indices, bad) from None
        if isinstance(parts[0], SparseRows):
            return SparseRows.concatenate(parts).to_scipy()
        if isinstance(parts[0], TensorBatch):
            return [read_only(labels) for part in parts for labels in part]
        return read_only(np.concatenate(parts))

    def __repr__(self) -> str:
        return f"<LibSVM: {len(self):,} rows of {self.width:,} columns>"

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        parsed, causes = self._read(indices, workers)
        if other := self._label_file:
            labels, label_causes = other._read(indices, workers)
            causes = in_label_file(other._table, indices, label_causes) | causes
        elif self._facts.has_labels and not self._multilabel:
            for row in (parsed.label_counts != 1).nonzero()[0].tolist():
                count = parsed.label_counts[row]
                causes.setdefault(
                    row, f"column 1: the row has {count} labels; pass multilabel=True"
                )
        if causes:
            raise BadSamples(causes)

        fields = {"data": self._matrix(parsed)}
        if "label" in self.schema:
            fields["label"] = other._matrix(labels) if other else self._own_labels(parsed)
        if self._facts.has_qids:
            fields["qid"] = parsed.qids
        if self._facts.has_weights:
            fields["weight"] = np.where(np.isnan(parsed.weights), np.float32(1), parsed.weights)
        return fields

    def _read(self, indices: Ints, workers: Workers) -> tuple[Parsed, dict[int, str]]:
        rows, unread = self._table.fetch(indices, workers)
        parsed = self._rules.parse(rows, workers)
        return parsed, self._rules.causes(rows, parsed) | unread

    def _matrix(self, parsed: Parsed) -> Any:
        rows = SparseRows.of_counts(parsed.values, parsed.indices, parsed.entry_counts, self.width)
        return rows.to_dense() if self._dense else rows

    def _own_labels(self, parsed: Parsed) -> Any:
        dtype = parsed.values.dtype if self._facts.has_fractional_labels else np.int64
        with np.errstate(over="ignore"):
            labels = parsed.labels.astype(dtype)
        if self._multilabel:
            return TensorBatch._from_packed(labels, parsed.label_counts[:, None])
        return labels

    def _doubt_of_weights(self, indexes: list[Index]) -> DataError:
        lines = [int(index["weight_line"]) for index in indexes]
        file, line = next(pair for pair in zip(self._table.files, lines, strict=True) if pair[1])
        return DataError(
            "column 1: the line starts with a pair, which may be label:weight or a feature of a "
            "row without a label; pass weights=True or weights=False",
            file.origin,
            line=line,
        )
