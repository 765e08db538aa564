"""A row of tiles with the score of a model and of its baselines."""

from collections.abc import Sequence

from PySide6.QtWidgets import QSizePolicy, QWidget

from neurosim.gui.widgets.layout import GAP, MetricCard, make_hbox
from neurosim.presentation.headline import ScoreTile

_MAX_TILE_COUNT = 4


class ScoreTiles(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.cards = [MetricCard() for _ in range(_MAX_TILE_COUNT)]
        self.setLayout(make_hbox(*((card, 1) for card in self.cards), gap=GAP))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.hide()

    def set_tiles(self, tiles: Sequence[ScoreTile]) -> None:
        """Show `tiles`, or hide the row if there are none."""
        for index, card in enumerate(self.cards):
            card.setVisible(index < len(tiles))
        for card, tile in zip(self.cards, tiles, strict=False):
            card.set_metric(tile.name, tile.value, tile.note)
        self.setVisible(bool(tiles))
