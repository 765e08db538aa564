"""Light and dark colour schemes of the window, the charts and exported documents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurosim.core.arrays import Array

# A palette index, a field of `Colors` such as "muted" or "validation", or "#rrggbb".
Color = int | str


@dataclass(frozen=True)
class Colors:
    window: str
    surface: str
    stripe: str
    hover: str
    border: str
    outline: str
    text: str
    muted: str
    # For disabled controls and reference lines only: its contrast is too low for text.
    faint: str
    accent: str
    accent_soft: str
    good: str
    good_soft: str
    warning: str
    warning_soft: str
    bad: str
    bad_soft: str
    palette: tuple[str, ...]
    primary: str = "#2563eb"
    primary_hover: str = "#1d4fd0"

    @property
    def training(self) -> str:
        return self.palette[0]

    @property
    def validation(self) -> str:
        return self.palette[1]

    def get_series_color(self, index: int) -> str:
        return self.palette[index % len(self.palette)]

    def resolve_color(self, color: Color) -> str:
        """Return `color` as "#rrggbb"."""
        return getattr(self, color, color) if isinstance(color, str) else self.get_series_color(color)

    def make_rgba_image(self, colors: Sequence[Color], color_indices: ArrayLike, opacity: ArrayLike) -> Array:
        """Return uint8 RGBA pixels with colour `colors[color_indices]` and `opacity` in [0, 1]."""
        color_indices, opacity = np.broadcast_arrays(color_indices, opacity)
        channels = [[*bytes.fromhex(self.resolve_color(color)[1:]), 255] for color in colors]
        rgba = np.array(channels, dtype=np.uint8)[color_indices]
        rgba[..., 3] = 255 * np.clip(np.nan_to_num(opacity), 0, 1)
        return rgba


# fmt: off
LIGHT = Colors(
    window="#f4f5f8", surface="#ffffff", stripe="#f9fafc", hover="#eceff4", border="#e2e5eb",
    outline="#c9cfd9", text="#1b2230", muted="#586274", faint="#98a1b0",
    accent="#1f5bd8", accent_soft="#e7eefd", good="#16733a", good_soft="#e3f4e9",
    warning="#8f5400", warning_soft="#fcf1dc", bad="#bb242b", bad_soft="#fce9e9",
    palette=("#2563eb", "#e07000", "#12936b", "#c2409a", "#7656d6",
             "#0e92b8", "#a38a00", "#d23c3c", "#7d5a3c", "#64748b"),
)
DARK = Colors(
    window="#14171c", surface="#1d2128", stripe="#21262e", hover="#2a303a", border="#2e343f",
    outline="#454d5b", text="#e7eaf0", muted="#a2acbc", faint="#697384",
    accent="#7fadff", accent_soft="#1f2e4a", good="#62cf8c", good_soft="#182e23",
    warning="#f0b95c", warning_soft="#342a17", bad="#ff8f8f", bad_soft="#3a1f23",
    palette=("#6ea3ff", "#ffa24a", "#43cda0", "#ee85cb", "#ab94f5",
             "#55c8e8", "#dcc74e", "#ff7d7d", "#c49c78", "#9aa8bc"),
)
# fmt: on
