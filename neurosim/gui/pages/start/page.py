"""The Start page: open a table, a recent file, a sample dataset or a lesson."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics, QShowEvent
from PySide6.QtWidgets import QApplication, QGridLayout, QPushButton, QSizePolicy, QWidget

from neurosim.data.samples import SAMPLES, SYNTHETIC_DATASETS, SampleDataset, generate_dataset
from neurosim.gui.context import WindowContext
from neurosim.gui.controllers.files import PROJECT_SUFFIXES
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.preferences import get_recent_files
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.controls import Action, make_button, set_accessible_text
from neurosim.gui.widgets.layout import (
    STRETCH,
    clear_layout,
    make_frame,
    make_hbox,
    make_scroll_area,
    make_vbox,
)
from neurosim.gui.widgets.text import ElidedLabel, Label, make_icon_label
from neurosim.project.experiment import Experiment
from neurosim.project.lessons import LESSONS
from neurosim.project.project import Project
from neurosim.settings.settings import PRESETS, Settings

_GRID_COLUMN_COUNT = 4
_TIME_SERIES_SAMPLES = ("sunspots",)
# (icon, title, caption, action)
TileSpec = tuple[str, str, str, Action]


def _make_tile(icon: str, title: str, note: str, action: Action, caption_line_count: int) -> QPushButton:
    tile = make_button("", action, "tile")
    set_accessible_text(tile, title, note)
    caption = Label(note, "caption", wrap=True) if caption_line_count > 1 else ElidedLabel(note, "caption")
    caption.setAlignment(Qt.AlignmentFlag.AlignTop)
    title_layout = make_hbox(make_icon_label(icon, 16, "accent"), (ElidedLabel(title, "heading"), 1), gap=7)
    tile.setLayout(make_vbox(title_layout, (caption, 1), gap=3, margins=(12, 10, 10, 8)))
    tile.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return tile


class TileGrid(QWidget):
    """A heading above a grid of tiles. `tiles` maps each title to its button."""

    def __init__(self, title: str, caption_line_count: int, column_count: int = _GRID_COLUMN_COUNT) -> None:
        super().__init__()
        self._column_count = column_count
        self.tiles: dict[str, QPushButton] = {}
        self._caption_line_count, self._grid = caption_line_count, QGridLayout()
        self._grid.setSpacing(10)
        for index in range(column_count):
            self._grid.setColumnStretch(index, 1)
        self.setLayout(make_vbox(Label(title, "heading"), self._grid, gap=8))
        get_theme().changed.connect(self._update_tile_heights)

    def set_tiles(self, tiles: Sequence[TileSpec]) -> None:
        clear_layout(self._grid)
        self.tiles = {}
        for index, tile in enumerate(tiles):
            self.tiles[tile[1]] = _make_tile(*tile, self._caption_line_count)
            self._grid.addWidget(self.tiles[tile[1]], *divmod(index, self._column_count))
        self._update_tile_heights()
        self.setVisible(bool(tiles))

    def _update_tile_heights(self) -> None:
        line_height = QFontMetrics(QApplication.font()).height() + 1
        for tile in self.tiles.values():
            tile.setFixedHeight(22 + (self._caption_line_count + 1) * line_height)


class StartPage(Page):
    key = PageKey.START

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.open_button = make_button("Open data", context.files.show_open_dialog, "primary", "open")
        self.recent, self.samples = TileGrid("Recent", 1), TileGrid("Sample tables", 2)
        self.lessons = TileGrid("Learn: a short course", 2, column_count=5)
        self.shapes = {
            shape.title: make_button(shape.title, partial(self._generate_dataset, key), "link")
            for key, shape in SYNTHETIC_DATASETS.items()
        }
        self.draw_button = make_button(
            "Draw your own", partial(context.navigation.navigate_to, PageKey.DATA), "link"
        )
        generator_layout = make_hbox(
            Label("Or generate a table:", "muted"), *self.shapes.values(), self.draw_button, STRETCH, gap=4
        )
        tile_grids = (self.recent, make_vbox(self.samples, generator_layout, gap=6), self.lessons)
        content = make_frame(
            make_vbox(self._make_drop_area(), *tile_grids, STRETCH, gap=18, margins=(6, 6, 6, 0))
        )
        content.setMaximumWidth(1400)
        self.body.addWidget(make_scroll_area(make_hbox(STRETCH, (content, 100), STRETCH, gap=0)))
        self.samples.set_tiles(
            [
                ("data", sample.title, sample.description, partial(self._open_sample, sample))
                for sample in SAMPLES
            ]
        )
        self.lessons.set_tiles(
            [
                (
                    "explain",
                    f"{lesson.number}. {lesson.title}",
                    lesson.summary,
                    self._make_open_action(lesson.path),
                )
                for lesson in LESSONS
            ]
        )

    def _make_drop_area(self) -> QWidget:
        formats = "CSV, Excel, OpenDocument, ARFF or a saved project. You can also paste cells."
        labels = Label("Drop a table here", "display"), Label(formats, "muted", wrap=True)
        logo = make_icon_label("application", 56)
        text_layout = make_vbox(STRETCH, *labels, STRETCH, gap=4)
        return make_frame(
            make_hbox(logo, (text_layout, 1), self.open_button, gap=20, margins=(32, 22, 32, 22)), "dropArea"
        )

    def refresh_content(self, project: Project) -> None:
        self.draw_button.hide()

    def refresh_without_project(self) -> None:
        # Without a project, the Data page shows the drawing canvas.
        self.draw_button.show()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.recent.set_tiles(
            [
                (
                    "network" if path.suffix in PROJECT_SUFFIXES else "file",
                    path.name,
                    str(path.parent),
                    self._make_open_action(path),
                )
                for path in get_recent_files()[:_GRID_COLUMN_COUNT]
            ]
        )

    def _make_open_action(self, path: Path) -> Action:
        return partial(self.context.files.open_source, path)

    def _open_sample(self, sample: SampleDataset) -> None:
        settings = Settings(forecast=sample.key in _TIME_SERIES_SAMPLES)
        self.context.files.read_dataset(
            sample.path, lambda dataset: self.context.files.open_source(Experiment(dataset, settings))
        )

    def _generate_dataset(self, shape: str) -> None:
        self.context.files.open_source(
            Experiment(generate_dataset(shape), PRESETS["classic"].apply_to(Settings()))
        )
