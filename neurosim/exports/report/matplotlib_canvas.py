"""matplotlib backend of `Canvas`. It uses neither pyplot nor a display."""

import io
import math
import warnings
from collections.abc import Callable
from threading import Lock
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.text import Text
from numpy.typing import ArrayLike

from neurosim.core.arrays import Array
from neurosim.exports.report.fonts import PRIMARY_FAMILY, find_fallback_families
from neurosim.plots.canvas import Scale, get_default_symbol, truncate_legend
from neurosim.plots.figure import Figure
from neurosim.plots.geometry import (
    compute_error_bar_vertices,
    decimate_points,
    get_category_range,
    to_view_coordinates,
)
from neurosim.plots.palette import LIGHT, Color
from neurosim.plots.ticks import compute_continuous_ticks

WIDTH_INCHES = 6.7
_PIXELS_PER_INCH, _POINTS_PER_PIXEL = 96, 0.75
_FONT_SIZE, _CHARACTERS_PER_INCH = 8, 15
_MAX_LABEL_LENGTH, _MAX_X_LABEL_LENGTH = 40, 22
_MIN_CATEGORY_PITCH_INCHES = 0.14
# Up to this pixel count, drawing an image as rectangles is faster than resampling it.
_MAX_MESH_CELL_COUNT = 1000
_MARKERS = {"o": "o", "t1": "^", "s": "s", "d": "d", "t": "v", "p": "p", "star": "*", "x": "X"}

_STYLE: dict[Any, Any] = {
    # User-supplied names may contain dollar signs and backslashes.
    "text.parse_math": False,
    "text.usetex": False,
    "font.family": "sans-serif",
    "font.sans-serif": [PRIMARY_FAMILY, "Verdana"],
    "font.size": _FONT_SIZE,
    "text.color": LIGHT.text,
    "axes.labelcolor": LIGHT.muted,
    "axes.edgecolor": LIGHT.outline,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.xmargin": 0.03,
    "axes.ymargin": 0.08,
    "grid.color": LIGHT.border,
    "grid.linewidth": 0.6,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.labelcolor": LIGHT.text,
    "ytick.labelcolor": LIGHT.text,
    "legend.frameon": False,
}
# matplotlib's rcParams are shared by all threads.
_RENDER_LOCK = Lock()


def render_figure(
    figure: Figure,
    height_inches: float,
    sanitize_text: Callable[[str], str],
    image_format: str,
    width_inches: float = WIDTH_INCHES,
    outlines_text: bool = False,
) -> bytes:
    """Return `figure` as a "png" or "svg" image, passing each of its strings through `sanitize_text`.

    An SVG image has text elements, for which a browser supplies fonts, unless `outlines_text` is set.
    """
    with _RENDER_LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"svg.fonttype": "path" if outlines_text else "none"})
        # A glyph can be missing only from a text element, because `sanitize_text` replaces it otherwise.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = MatplotlibCanvas(height_inches, sanitize_text, width_inches)
        figure.draw(canvas)
        return canvas.export_image(image_format)


class MatplotlibCanvas:
    """Draws on linear matplotlib axes in view coordinates, with the same ticks as the window."""

    colors = LIGHT

    def __init__(
        self, height_inches: float, sanitize_text: Callable[[str], str], width_inches: float = WIDTH_INCHES
    ) -> None:
        self._width_inches = width_inches
        self._height_inches, self._sanitize_text = height_inches, sanitize_text
        self._figure = matplotlib.figure.Figure((width_inches, height_inches), layout="constrained")
        self._axes = self._figure.add_subplot()
        self._scales: tuple[Scale, Scale] = ("linear", "linear")
        self._ranges: list[Array | None] = [None, None]
        self._legend_handles: dict[str, Artist] = {}

    def export_image(self, image_format: str) -> bytes:
        self._axes.autoscale_view()
        # The lengths are estimates of the plot area, which the layout engine computes later.
        self._apply_range_and_ticks(0, self._width_inches - 1)
        self._apply_range_and_ticks(1, max(self._height_inches - 0.7, 0.2))
        self._draw_legend()
        for text in self._figure.findobj(Text):
            if families := find_fallback_families(text.get_text()):
                text.set_fontfamily([PRIMARY_FAMILY, *families, "sans-serif"])
        image = io.BytesIO()
        self._figure.savefig(image, format=image_format, dpi=220)
        return image.getvalue()

    def set_axes(
        self,
        x: str = "",
        y: str = "",
        x_scale: Scale = "linear",
        y_scale: Scale = "linear",
        grid: bool = True,
    ) -> None:
        self._scales = (x_scale, y_scale)
        self._ranges = [get_category_range(scale) for scale in self._scales]
        for axis, title, scale, length_inches in (
            (self._axes.xaxis, x, x_scale, self._width_inches - 0.4),
            (self._axes.yaxis, y, y_scale, self._height_inches),
        ):
            axis.set_label_text(self._format_label(title, int(length_inches * _CHARACTERS_PER_INCH)))
            axis.grid(grid and isinstance(scale, str))

    def set_limits(self, x: tuple[float, float] | None = None, y: tuple[float, float] | None = None) -> None:
        for index, span in enumerate((x, y)):
            if np.isfinite(view_span := to_view_coordinates(self._scales[index], span)).all():
                self._ranges[index] = view_span

    def add_legend_entry(self, name: str, color: Color, *, opacity: float = 1.0) -> None:
        swatch = Line2D([], [], ls="none", marker="s", ms=7, mew=0, color=self._resolve_color(color, opacity))
        self._add_legend_handle(name, swatch)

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
        options = self._get_line_options(color, style, width, opacity)
        self._add_legend_handle(name, self._axes.plot(*self._map_points(x, y), **options)[0])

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
        view_x, view_y = self._map_points(x, y)
        visible_indices = decimate_points(view_x, view_y)
        options: dict[str, Any] = {
            "linestyle": "none",
            "marker": _MARKERS[symbol or get_default_symbol(color)],
            "markerfacecolor": "none" if hollow else self._resolve_color(color, opacity),
            "markeredgecolor": self._resolve_color(color),
            "markeredgewidth": 1.2 if hollow else 0,
        }
        self._axes.plot(
            view_x[visible_indices], view_y[visible_indices], markersize=size * _POINTS_PER_PIXEL, **options
        )
        self._add_legend_handle(name, Line2D([], [], markersize=6, **options))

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
        axis_order = -1 if horizontal else 1
        position_scale, value_scale = self._scales[::axis_order]
        centers, starts, ends = np.broadcast_arrays(
            np.atleast_1d(to_view_coordinates(position_scale, positions)),
            to_view_coordinates(value_scale, base),
            to_view_coordinates(value_scale, values),
        )
        corner_positions = centers[:, None] + thickness * np.array([-0.5, -0.5, 0.5, 0.5])
        corner_values = np.column_stack([starts, ends, ends, starts])
        # Shape (bars, 4 corners, 2 axes).
        corners = np.stack([corner_positions, corner_values][::axis_order], axis=-1)
        corners = corners[np.isfinite(corners).all(axis=(1, 2))]
        self._axes.add_collection(
            PolyCollection(list(corners), facecolors=[self._resolve_color(color, opacity)], zorder=2)
        )
        self.add_legend_entry(name, color, opacity=opacity)

    def draw_error_bars(
        self,
        positions: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        color: Color = "text",
        horizontal: bool = False,
    ) -> None:
        segments = compute_error_bar_vertices(self._scales, positions, low, high, horizontal)
        self._axes.add_collection(
            LineCollection(list(segments), **self._get_line_options(color, "solid", 1.4))
        )

    def draw_band(
        self,
        x: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        name: str = "",
        color: Color = 0,
        opacity: float = 0.18,
    ) -> None:
        self._axes.fill_between(
            *self._map_points(x, low),
            to_view_coordinates(self._scales[1], high),
            facecolor=self._resolve_color(color, opacity),
            zorder=2,
        )
        self.add_legend_entry(name, color, opacity=min(1, 2 * opacity))

    def draw_reference_line(
        self,
        x: float | None = None,
        y: float | None = None,
        name: str = "",
        color: Color = "muted",
        style: str = "dotted",
    ) -> None:
        position = self._map_points(x, y)[x is None].item()
        if math.isfinite(position):
            add_line = self._axes.axhline if x is None else self._axes.axvline
            self._add_legend_handle(name, add_line(position, **self._get_line_options(color, style, 1.5)))

    def draw_x_span(
        self, low: float, high: float, name: str = "", color: Color = "faint", opacity: float = 0.14
    ) -> None:
        left, right = to_view_coordinates(self._scales[0], [low, high])
        self._axes.axvspan(left, right, facecolor=self._resolve_color(color, opacity))
        self.add_legend_entry(name, color, opacity=min(1, 2 * opacity))

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        color: Color = "text",
        anchor: tuple[float, float] = (0.5, 0.5),
        scale: float = 1,
    ) -> None:
        view_x, view_y = self._map_points(x, y)
        self._axes.annotate(
            self._sanitize_text(text),
            (view_x.item(), view_y.item()),
            # Leave a margin between the position and an edge of the text.
            (6 * (1 - 2 * anchor[0]), 3 * (2 * anchor[1] - 1)),
            textcoords="offset points",
            horizontalalignment=("left", "center", "right")[round(2 * anchor[0])],
            verticalalignment=("top", "center_baseline", "bottom")[round(2 * anchor[1])],
            color=self._resolve_color(color),
            fontsize=_FONT_SIZE * scale,
            in_layout=False,
        )

    def draw_image(
        self, rgba: Array, x: tuple[float, float], y: tuple[float, float], smooth: bool = False
    ) -> None:
        row_count, column_count = rgba.shape[:2]
        if not smooth and row_count * column_count <= _MAX_MESH_CELL_COUNT:
            x_edges, y_edges = np.linspace(*x, column_count + 1), np.linspace(*y, row_count + 1)
            self._axes.pcolormesh(x_edges, y_edges, rgba / 255, zorder=0)
        else:
            interpolation = "bilinear" if smooth else "none"
            self._axes.imshow(
                rgba, extent=(*x, *y), origin="lower", aspect="auto", interpolation=interpolation
            )

    def _map_points(self, x: ArrayLike | None, y: ArrayLike | None) -> tuple[Array, Array]:
        view_x, view_y = map(to_view_coordinates, self._scales, (x, y), strict=True)
        return np.atleast_1d(view_x), np.atleast_1d(view_y)

    def _resolve_color(self, color: Color, opacity: float = 1.0) -> tuple[float, float, float, float]:
        return to_rgba(self.colors.resolve_color(color), opacity)

    def _get_line_options(self, color: Color, style: str, width: float, opacity: float = 1) -> dict[str, Any]:
        return {
            "color": self._resolve_color(color, opacity),
            "linestyle": style,
            "linewidth": width * _POINTS_PER_PIXEL,
        }

    def _format_label(self, text: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
        """Return sanitized `text`, elided in the middle because names often differ only in a suffix."""
        text, half_length = self._sanitize_text(text), (max_length - 1) // 2
        return text if len(text) <= max_length else f"{text[:half_length]}…{text[-half_length:]}"

    def _add_legend_handle(self, name: str, handle: Artist) -> None:
        if name:
            self._legend_handles.setdefault(name, handle)

    def _draw_legend(self) -> None:
        entries = truncate_legend(
            list(self._legend_handles.items()), lambda name: (name, Line2D([], [], linestyle="none"))
        )
        if entries:
            labels = [self._format_label(name) for name, _ in entries]
            # The handle and spacing of an entry are as wide as nine characters.
            widths = sorted((len(label) + 9 for label in labels), reverse=True)
            column_count = int((np.cumsum(widths) <= self._width_inches * _CHARACTERS_PER_INCH).sum())
            handles = [handle for _, handle in entries]
            self._figure.legend(handles, labels, loc="outside upper right", ncols=max(column_count, 1))

    def _apply_range_and_ticks(self, axis_index: int, length_inches: float) -> None:
        is_vertical, scale, span = axis_index == 1, self._scales[axis_index], self._ranges[axis_index]
        axis = self._axes.yaxis if is_vertical else self._axes.xaxis
        low, high = axis.get_major_locator().nonsingular(
            *(axis.get_view_interval() if span is None else span)
        )
        text_options: dict[str, Any] = {}
        if isinstance(scale, str):
            ticks = compute_continuous_ticks(scale, low, high, length_inches * _PIXELS_PER_INCH, is_vertical)
        else:
            stride = max(1, math.ceil(len(scale) * _MIN_CATEGORY_PITCH_INCHES / length_inches))
            max_vertical_length = min(
                _MAX_LABEL_LENGTH, int(0.45 * self._width_inches * _CHARACTERS_PER_INCH)
            )
            max_length = max_vertical_length if is_vertical else _MAX_X_LABEL_LENGTH
            ticks = [(i, self._format_label(scale[i], max_length)) for i in range(0, len(scale), stride)]
            character_count = len(ticks) * max((len(label) for _, label in ticks), default=0)
            if is_vertical:
                low, high = high, low
            elif character_count > 0.8 * length_inches * _CHARACTERS_PER_INCH:
                text_options = {"rotation": 35, "horizontalalignment": "right", "rotation_mode": "anchor"}
        axis.set_ticks([position for position, _ in ticks], [label for _, label in ticks], **text_options)
        (self._axes.set_ylim if is_vertical else self._axes.set_xlim)(low, high)
