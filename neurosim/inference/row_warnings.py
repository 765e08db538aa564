"""Per-row warnings for out-of-distribution inputs: see `support.py` for the rule."""

from collections.abc import Callable
from functools import partial

import numpy as np

from neurosim.core.arrays import Mask
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress
from neurosim.data.table import Column, ColumnType, Table
from neurosim.inference.support import (
    COMBINATION_WARNING,
    NumericSupport,
    describe_missing_value,
    fit_support,
)
from neurosim.project.run import Run

# Messages beyond the per-row limit are only counted. That limit is lowered if the total would be exceeded, so
# that the text does not outgrow the table.
_MAX_MESSAGES_PER_ROW, _MAX_TOTAL_MESSAGES = 20, 1_000_000
_CHUNK_SIZE = 10_000

WarningMessage = str | Callable[[int], str]


class RowWarnings:
    def __init__(self, row_count: int) -> None:
        self._counts = np.zeros(row_count, dtype=np.int32)
        self._is_unreliable = np.zeros(row_count, dtype=bool)
        self._warnings: list[tuple[Mask, WarningMessage]] = []

    def add_warning(self, row_mask: Mask, message: WarningMessage) -> None:
        """Add `message` to the rows in `row_mask`. A callable is evaluated lazily with the row index."""
        if row_mask.any():
            self._counts += row_mask
            self._warnings.append((row_mask, message))

    def check_inputs(self, run: Run, table: Table, row_mask: Mask) -> ProgressGenerator[None]:
        """Add warnings to the rows in `row_mask` for each model input that `table` contains."""
        support = yield from scale_progress(fit_support(run), 0, 0.3)
        columns = {column.name: column for column in table.columns}
        names = [name for name in support.inputs if name in columns]
        is_supported = row_mask.copy()
        for index, name in enumerate(names):
            yield Progress("Checking rows", 0.3 + 0.2 * index / len(names))
            input_support = support.inputs[name]
            is_unsupported = row_mask & input_support.find_unsupported(columns[name])
            self.add_warning(is_unsupported, partial(input_support.describe_unsupported, columns[name]))
            is_supported &= ~is_unsupported
            if isinstance(input_support, NumericSupport):
                self._is_unreliable |= is_unsupported
        if support.weights:
            is_novel, combined_columns = is_supported, Table(tuple(columns[name] for name in support.weights))
            for start in range(0, len(row_mask), _CHUNK_SIZE):
                yield Progress("Checking rows", 0.5 + 0.5 * start / len(row_mask))
                chunk = slice(start, start + _CHUNK_SIZE)
                is_novel[chunk] &= support.compute_combination_novelty(combined_columns.take(chunk)) > 1
            self.add_warning(is_novel, COMBINATION_WARNING)
            self._is_unreliable |= is_novel
        for name in names:
            self.add_warning(row_mask & columns[name].missing, describe_missing_value(name))

    def build_column(self) -> ProgressGenerator[Column]:
        flagged_rows = np.flatnonzero(self._counts)
        totals = np.cumsum(
            [np.count_nonzero(self._counts > threshold) for threshold in range(_MAX_MESSAGES_PER_ROW)]
        )
        max_messages = max(1, int(np.count_nonzero(totals <= _MAX_TOTAL_MESSAGES)))
        codes = np.full(len(self._counts), -1, dtype=np.int32)
        labels: dict[str, int] = {}
        for start in range(0, len(flagged_rows), _CHUNK_SIZE):
            yield Progress("Writing warnings", start / len(flagged_rows))
            rows = flagged_rows[start : start + _CHUNK_SIZE]
            texts, message_counts = [""] * len(rows), np.zeros(len(rows), dtype=int)
            for row_mask, message in self._warnings:
                indices = np.flatnonzero(row_mask[rows] & (message_counts < max_messages))
                message_counts[indices] += 1
                for index, row in zip(indices.tolist(), rows[indices].tolist(), strict=True):
                    texts[index] += f"{message if isinstance(message, str) else message(row)} "
            omitted_counts, unreliable_flags = (
                (self._counts[rows] - message_counts).tolist(),
                self._is_unreliable[rows].tolist(),
            )
            codes[rows] = [
                labels.setdefault(text, len(labels))
                for text in map(_finalize_message, texts, omitted_counts, unreliable_flags, strict=True)
            ]
        return Column("warnings", ColumnType.TEXT, codes, tuple(labels))


def _finalize_message(text: str, omitted_count: int, is_unreliable: bool) -> str:
    text = f"{text}And {omitted_count} more. " if omitted_count else text
    return f"{text}Do not rely on this answer." if is_unreliable else text[:-1]
