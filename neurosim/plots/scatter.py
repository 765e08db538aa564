"""Scatter plot of two columns, coloured by the target."""

from itertools import pairwise

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.formatting import format_count, format_number
from neurosim.data.dataset import Dataset, Task
from neurosim.data.table import Column, ColumnType
from neurosim.plots.canvas import Canvas, Scale
from neurosim.plots.figure import Figure
from neurosim.plots.palette import Color

_MAX_POINT_COUNT = 20_000
_MAX_TICK_COUNT, _MAX_COLOR_COUNT = 20, 10
# Ordered from low to high; each colour contrasts with both light and dark backgrounds.
_COLOR_RAMP = ("#3b6fd4", "#2fa7a0", "#d9a520", "#d9482b")


def _merge_rare_categories(column: Column, max_count: int) -> tuple[Indices, list[str]]:
    """Return label indices and at most `max_count` labels, merging the rarest into a last label."""
    column = column.as_category()
    codes, counts = np.unique(column.values, return_counts=True)
    frequent_codes = (
        codes
        if len(codes) <= max_count
        else np.sort(codes[np.argsort(-counts, kind="stable")[: max_count - 1]])
    )
    label_indices = np.where(
        np.isin(column.values, frequent_codes),
        np.searchsorted(frequent_codes, column.values),
        len(frequent_codes),
    )
    return label_indices, [column.labels[code] for code in frequent_codes] + ["(others)"] * (
        len(frequent_codes) < len(codes)
    )


def _compute_positions_and_scale(column: Column, rng: np.random.Generator) -> tuple[Array, Scale]:
    if not column.is_labeled:
        return column.values, "date" if column.column_type is ColumnType.DATE else "linear"
    label_indices, labels = _merge_rare_categories(column, _MAX_TICK_COUNT)
    # Add jitter, or each category would be a single line of points.
    return label_indices + rng.uniform(-0.25, 0.25, len(label_indices)), labels


def _group_by_target(dataset: Dataset, row_indices: Indices) -> list[tuple[str, Color, Mask]]:
    if not dataset.targets:
        return [("", 0, np.ones(len(row_indices), dtype=bool))]
    target = dataset.targets[0].take(row_indices)
    if dataset.task is Task.CLASSIFICATION:
        label_indices, labels = _merge_rare_categories(target, _MAX_COLOR_COUNT)
        return [(label, index, label_indices == index) for index, label in enumerate(labels)]
    edges = np.unique(np.quantile(target.values, np.linspace(0, 1, len(_COLOR_RAMP) + 1), method="nearest"))
    edges = np.repeat(edges, 2) if len(edges) == 1 else edges
    bands = np.searchsorted(edges[1:-1], target.values, side="right")
    return [
        (
            f"{target.name} " * (band == 0) + f"{format_number(low)} to {format_number(high)}",
            _COLOR_RAMP[band],
            bands == band,
        )
        for band, (low, high) in enumerate(pairwise(edges.tolist()))
    ]


def build_scatter_figure(dataset: Dataset, x_name: str, y_name: str) -> Figure | None:
    """Plot `y_name` against `x_name`; None if no usable row has both. Point ids are row indices."""
    x, y, rng = dataset.table[x_name], dataset.table[y_name], np.random.default_rng(0)
    row_indices = dataset.usable_rows[~(x.missing | y.missing)[dataset.usable_rows]]
    title = format_count(len(row_indices), "row")
    if not len(row_indices):
        return None
    if len(row_indices) > _MAX_POINT_COUNT:
        row_indices, title = (
            np.sort(rng.choice(row_indices, _MAX_POINT_COUNT, replace=False)),
            f"{_MAX_POINT_COUNT:,} of {title}",
        )
    (xs, x_scale), (ys, y_scale) = (
        _compute_positions_and_scale(x.take(row_indices), rng),
        _compute_positions_and_scale(y.take(row_indices), rng),
    )
    groups, size = _group_by_target(dataset, row_indices), 7 if len(row_indices) < 2000 else 5

    def format_tooltip(row: int) -> str:
        columns = dict.fromkeys((x, y, *dataset.targets))
        return "\n".join(
            [f"Row {row + 1:,}", *(f"{column.name}: {column.format_cell(row)[:80]}" for column in columns)]
        )

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(x.name, y.name, x_scale, y_scale)
        for index, (name, color, mask) in enumerate(groups):
            symbol = "" if isinstance(color, int) else ("t", "s", "o", "t1")[index]
            canvas.draw_points(
                xs[mask],
                ys[mask],
                name,
                color,
                size,
                symbol=symbol,
                ids=row_indices[mask],
                get_tooltip=format_tooltip,
            )

    return Figure(title, draw_figure)
