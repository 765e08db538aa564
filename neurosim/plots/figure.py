"""Immutable plot description that can be drawn on screen, exported or shown as a table."""

from collections.abc import Callable
from dataclasses import dataclass

from neurosim.data.table import Table
from neurosim.plots.canvas import Canvas


@dataclass(frozen=True)
class Figure:
    title: str
    # Called again for each theme change and export, so it must not do expensive computation.
    draw: Callable[[Canvas], object]
    # Builds the table equivalent, if that differs from the plotted series.
    build_table: Callable[[], Table] | None = None
