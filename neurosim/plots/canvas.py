"""The drawing interface that a `Figure` uses, implemented with pyqtgraph and with matplotlib."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from numpy.typing import ArrayLike

from neurosim.core.arrays import Array
from neurosim.plots.palette import Color, Colors

# "linear", "whole", "log", "date" (Unix seconds), or category labels for positions 0, 1, 2...
Scale = str | Sequence[str]
# Circle, upward triangle, square, diamond, downward triangle, pentagon and star.
SYMBOLS = ("o", "t1", "s", "d", "t", "p", "star")
# A cross, which no series gets by default.
VALIDATION_SYMBOL = "x"
_MAX_LEGEND_ENTRY_COUNT = 12


class Canvas(Protocol):
    """Drawing surface. Call `set_axes` first. An element with a `name` gets a legend entry.

    Positions are data coordinates, also on log axes. Sizes and widths are in pixels at 96 dpi. All strings
    are plain text.
    """

    colors: Colors

    def set_axes(
        self,
        x: str = "",
        y: str = "",
        x_scale: Scale = "linear",
        y_scale: Scale = "linear",
        grid: bool = True,
    ) -> None:
        """Set the axis titles and scales. Categories run from top to bottom on the y axis."""

    def set_limits(self, x: tuple[float, float] | None = None, y: tuple[float, float] | None = None) -> None:
        """Set the (low, high) range of an axis. A range that the axis cannot represent is ignored."""

    def add_legend_entry(self, name: str, color: Color, *, opacity: float = 1.0) -> None:
        """Add a colour swatch to the legend, unless `name` is empty or already present."""

    def draw_line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        name: str = "",
        color: Color = 0,
        style: str = "solid",
        width: float = 2,
        opacity: float = 1.0,
    ) -> None:
        """Draw a line. `style` is "solid", "dashed" or "dotted". NaN values leave a gap."""

    def draw_points(
        self,
        x: ArrayLike,
        y: ArrayLike,
        name: str = "",
        color: Color = 0,
        size: float = 7,
        opacity: float = 0.8,
        symbol: str = "",
        hollow: bool = False,
        ids: ArrayLike | None = None,
        get_tooltip: Callable[[Any], str] | None = None,
    ) -> None:
        """Draw a scatter series. `symbol` is one of `SYMBOLS`; each palette colour has a default.

        In the window, clicking a point emits its element of `ids`; `get_tooltip(id)` returns its tooltip.
        """

    def draw_bars(
        self,
        positions: ArrayLike,
        values: ArrayLike,
        name: str = "",
        color: Color = 0,
        horizontal: bool = False,
        thickness: float = 0.7,
        base: ArrayLike = 0.0,
        opacity: float = 1.0,
    ) -> None:
        """Draw bars from `base` to `values` at `positions`."""

    def draw_error_bars(
        self,
        positions: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        color: Color = "text",
        horizontal: bool = False,
    ) -> None:
        """Draw a line segment from `low` to `high` at each of `positions`."""

    def draw_band(
        self,
        x: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        name: str = "",
        color: Color = 0,
        opacity: float = 0.18,
    ) -> None:
        """Fill the area between the curves `low` and `high`."""

    def draw_reference_line(
        self,
        x: float | None = None,
        y: float | None = None,
        name: str = "",
        color: Color = "muted",
        style: str = "dotted",
    ) -> None:
        """Draw a vertical line at `x` or a horizontal line at `y` across the whole plot."""

    def draw_x_span(
        self, low: float, high: float, name: str = "", color: Color = "faint", opacity: float = 0.14
    ) -> None:
        """Shade the x interval from `low` to `high`."""

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        color: Color = "text",
        anchor: tuple[float, float] = (0.5, 0.5),
        scale: float = 1,
    ) -> None:
        """Draw `text` with its `anchor` at (x, y). Anchor (0, 0) is the top left corner."""

    def draw_image(
        self, rgba: Array, x: tuple[float, float], y: tuple[float, float], smooth: bool = False
    ) -> None:
        """Draw `rgba`, uint8 of shape (rows, columns, 4), as the background. Row 0 is at `y[0]`."""


def get_default_symbol(color: Color) -> str:
    return "o" if isinstance(color, str) else SYMBOLS[color % len(SYMBOLS)]


def truncate_legend[T](entries: list[T], make_overflow_entry: Callable[[str], T]) -> list[T]:
    """Return at most `_MAX_LEGEND_ENTRY_COUNT` entries; the last one then counts the omitted `entries`."""
    if len(entries) <= _MAX_LEGEND_ENTRY_COUNT:
        return entries
    visible_count = _MAX_LEGEND_ENTRY_COUNT - 1
    return [*entries[:visible_count], make_overflow_entry(f"and {len(entries) - visible_count} more")]
