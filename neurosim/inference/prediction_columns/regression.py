"""Output columns for regression: each target's prediction and conformal interval."""

from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.core.formatting import format_count, format_list, format_number, format_percent
from neurosim.data.table import Column, Table
from neurosim.inference.conformal import fit_run_intervals
from neurosim.inference.prediction import (
    build_interval_columns,
)
from neurosim.inference.row_warnings import RowWarnings
from neurosim.project.run import Run
from neurosim.project.targets import RegressionTargets


@dataclass(frozen=True, eq=False)
class RegressionColumns:
    run: Run
    target: RegressionTargets

    @property
    def raw_output_names(self) -> tuple[str, ...]:
        return self.target.names

    def build_columns(
        self, table: Table, predictions: Array, is_predicted: Mask, warnings: RowWarnings
    ) -> list[Column]:
        columns, intervals = [], fit_run_intervals(self.run)
        for name, values, interval in zip(self.target.names, predictions.T, intervals, strict=True):
            low, high = (
                interval.compute_bounds(values, table) if interval else np.full((2, len(values)), np.nan)
            )
            columns += build_interval_columns(name, values, low, high, f"_{name}" * (len(intervals) > 1))
        if None in intervals:
            warnings.add_warning(is_predicted, "No range: too few rows were held out to set one.")
        return columns

    def build_probability_columns(self, predictions: Array) -> list[Column]:
        return []

    def build_notes(self, predictions: Array) -> list[str]:
        return []

    def score_rows(
        self,
        table: Table,
        predictions: Array,
        is_scorable: Mask,
        columns: list[Column],
        warnings: RowWarnings,
    ) -> str:
        """Describe the RMSE on the `is_scorable` rows, and the coverage of the intervals in `columns`."""
        target, actual = self.target, self.target.get_actual(table)
        row_count_text = format_count(int(is_scorable.sum()), "row")
        low, high = (
            np.column_stack([column.values[is_scorable] for column in columns[end::3][: len(target.names)]])
            for end in (1, 2)
        )
        coverage_text = format_percent(((low <= actual[is_scorable]) & (actual[is_scorable] <= high)).mean())
        interval_text = "" if np.isnan(low).any() else f", and {coverage_text} lie within their range"
        with np.errstate(over="ignore"):
            rmses = np.square(predictions[is_scorable] - actual[is_scorable]).mean(axis=0) ** 0.5
        rmse_texts = [
            format_number(rmse) + f" in {name}" * (len(rmses) > 1)
            for name, rmse in zip(target.names, rmses, strict=True)
        ]
        return (
            f"On the {row_count_text} with a known target the error (RMSE) is {format_list(rmse_texts)}"
            f"{interval_text}."
        )
