"""Figures of a dataset's rows in use: a distribution, the target by bin, and correlations."""

import numpy as np

from neurosim.analysis.scores import Z_95, compute_wilson_interval
from neurosim.core.arrays import Array
from neurosim.core.formatting import truncate_text
from neurosim.data.dataset import Dataset, Task
from neurosim.data.exploration import Bins, bin_column, compute_bin_means
from neurosim.data.table import Column, ColumnType, Table, make_column, make_table
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure

_MAX_BAR_COUNT = 15
_MAX_ANNOTATED_COLUMN_COUNT = 14
_MAX_CORRELATION_COLUMN_COUNT = 30


def build_frequency_table(column: Column) -> Table:
    bins = bin_column(column)
    percentages = 100 * bins.counts / max(1, len(bins.codes))
    return make_table(
        {
            "Value": bins.labels,
            "Rows": bins.counts,
            "%": percentages.round(1),
            "Cumulative %": percentages.cumsum().round(1),
        }
    )


def _format_axis_title(column: Column) -> str:
    return column.name + " (seconds)" * column.number_format.is_time


def _draw_bin_values(
    canvas: Canvas, column: Column, bins: Bins, values: Array, title: str, bounds: Array | None = None
) -> None:
    """Draw `values` as bars, or as points between `bounds`. Intervals are on a continuous x axis."""
    if bins.edges is None:
        canvas.set_axes(title, "", y_scale=[truncate_text(label, 24) for label in bins.labels])
        positions, thickness = np.arange(len(values), dtype=float), 0.7
    else:
        scale = "date" if column.column_type is ColumnType.DATE else "linear"
        canvas.set_axes(_format_axis_title(column), title, scale)
        positions, thickness = (
            bins.edges[1:] / 2 + bins.edges[:-1] / 2,
            0.94 * (bins.edges[1] - bins.edges[0]),
        )
    values, is_horizontal = values[: len(positions)], bins.edges is None
    if bounds is None:
        canvas.draw_bars(positions, values, horizontal=is_horizontal, thickness=thickness)
        return
    low, high = bounds[:, : len(positions)]
    has_bounds, has_value = np.isfinite(low + high), np.isfinite(values)
    canvas.draw_error_bars(positions[has_bounds], low[has_bounds], high[has_bounds], "muted", is_horizontal)
    x, y = (values, positions) if is_horizontal else (positions, values)
    canvas.draw_points(x[has_value], y[has_value], size=9, opacity=1)


def build_distribution_figure(column: Column) -> Figure:
    bins = bin_column(column, _MAX_BAR_COUNT if column.is_labeled else None)
    counts = bins.counts
    return Figure(
        f"Distribution of {column.name}",
        lambda canvas: _draw_bin_values(canvas, column, bins, counts, "Rows"),
        lambda: make_table({"Value": bins.labels, "Rows": counts}),
    )


def build_target_by_bin_figure(column: Column, target: Column, class_index: int | None) -> Figure:
    """Plot the mean of `target`, or the rate of its label `class_index`, with 95% confidence intervals."""
    bins = bin_column(column, _MAX_BAR_COUNT if column.is_labeled else None)
    counts = bins.counts
    values = target.values if class_index is None else 100.0 * (target.values == class_index)
    means, standard_errors = compute_bin_means(bins, values)
    if class_index is None:
        title, axis_title = f"Mean {target.name}", f"Mean {_format_axis_title(target)}"
        # Fisher's expansion of Student's t quantile is too narrow below five rows, so those get no interval.
        degrees = np.where(counts >= 5, counts - 1, np.nan)
        quantiles = Z_95 + (Z_95**3 + Z_95) / (4 * degrees) + 2.82 / degrees**2 + 2.56 / degrees**3
        bounds = means + np.outer([-1, 1], quantiles * standard_errors)
    else:
        title, axis_title = f"Rate of {target.labels[class_index]}", "% of rows"
        intervals = map(compute_wilson_interval, means / 100, counts, strict=True)
        bounds = 100 * np.array([(interval.low, interval.high) for interval in intervals]).T
    overall_mean = float((values / len(values)).sum())

    def draw_figure(canvas: Canvas) -> None:
        _draw_bin_values(canvas, column, bins, means, axis_title, bounds)
        x, y = (overall_mean, None) if bins.edges is None else (None, overall_mean)
        canvas.draw_reference_line(x, y, "All rows")

    cells = {"Value": bins.labels, "Rows": counts, title: means, "95% from": bounds[0], "95% to": bounds[1]}
    return Figure(f"{title} by {column.name}", draw_figure, lambda: make_table(cells))


def select_correlation_columns(dataset: Dataset) -> list[Column]:
    """Return the targets and the first inputs that are numbers, dates, or ordered or binary categories."""
    targets = [t.as_category() if dataset.task is Task.CLASSIFICATION else t for t in dataset.targets]
    columns = [
        column
        for column in (*targets, *dataset.inputs)
        if not column.is_labeled or column.is_ordered or len(column.labels) == 2
    ]
    return columns[:_MAX_CORRELATION_COLUMN_COUNT]


def build_correlation_figure(columns: list[Column], correlations: Array) -> Figure:
    names = [f"{c.name} = {c.labels[1]}" if len(c.labels) == 2 else c.name for c in columns]
    numbers, extent = [str(index + 1) for index in range(len(names))], (-0.5, len(names) - 0.5)

    def draw_figure(canvas: Canvas) -> None:
        row_labels = [f"{truncate_text(name, 28)}  {index + 1}" for index, name in enumerate(names)]
        canvas.set_axes("", "", numbers, row_labels, grid=False)
        opacity = 0.6 * np.abs(np.nan_to_num(correlations))
        image = canvas.colors.make_rgba_image([0, 1], (correlations < 0).astype(int), opacity)
        canvas.draw_image(image, extent, extent)
        canvas.add_legend_entry("Positive", 0, opacity=0.6)
        canvas.add_legend_entry("Negative", 1, opacity=0.6)
        for (row, column), value in np.ndenumerate(correlations):
            if len(names) <= _MAX_ANNOTATED_COLUMN_COUNT and np.isfinite(value):
                canvas.draw_text(column, row, f"{value:z.2f}".replace("-", "−"), scale=0.9)

    def build_table() -> Table:
        columns = map(make_column, numbers, correlations.round(3), strict=True)
        return Table((make_column("Column", names), *columns))

    return Figure("Correlations (Pearson's r)", draw_figure, build_table)
