"""A slider or combo box for one input feature, with a sparkline of the model's response."""

from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from neurosim.core.errors import UserError
from neurosim.data import editing
from neurosim.data.dataset import Dataset
from neurosim.gui.escaping import escape_tooltip
from neurosim.gui.theme import get_theme, set_style_property
from neurosim.gui.widgets.controls import ComboBox, LineEdit, Slider
from neurosim.gui.widgets.layout import STRETCH, make_frame, make_hbox, make_vbox
from neurosim.gui.widgets.text import ElidedLabel
from neurosim.inspection.what_if import WhatIfAnalysis
from neurosim.plots.inspection import get_axis_positions

# Half the width of a slider handle; aligns the sparkline with the slider.
_INSET = 8


class ResponseSparkline(QWidget):
    """Computes predictions lazily in `paintEvent`, so off-screen features cost nothing."""

    def __init__(self, what_if: WhatIfAnalysis, feature_index: int) -> None:
        super().__init__()
        self._what_if, self._feature_index = what_if, feature_index
        self.output_index = 0
        self.setMinimumSize(60, 36)
        get_theme().changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        what_if, colors, domain = (
            self._what_if,
            get_theme().colors,
            self._what_if.domains[self._feature_index],
        )
        grid, predictions = what_if.compute_curve(self._feature_index)
        positions = get_axis_positions(domain, grid, np.append(grid, what_if.values[self._feature_index]))
        values = np.append(predictions[:, self.output_index], what_if.get_scores()[self.output_index])
        if not len(grid) or not np.isfinite(values).all():
            return
        first, last = (-0.5, len(grid) - 0.5) if domain.column.is_labeled else (grid[0], grid[-1])
        x_limits = (_INSET, self.width() - _INSET)
        x, training_range = (
            np.interp(coordinates, (first, last), x_limits)
            for coordinates in (positions, (domain.low, domain.high))
        )
        all_values = np.append(what_if.score_range[:, self.output_index], values)
        y = np.interp(values, (all_values.min(), all_values.max()), (self.height() - 5, 5))
        *points, current_point = map(QPointF, x.tolist(), y.tolist(), strict=True)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(
                QRectF(x_limits[0], 0, x_limits[1] - x_limits[0], self.height()), QColor(colors.window)
            )
            if domain.column.is_labeled:
                _draw_dots(painter, points, colors.training, 5)
            else:
                for left, right in (
                    ((x_limits[0], training_range[0]), (training_range[1], x_limits[1]))
                    if len(grid) > 1
                    else ()
                ):
                    painter.fillRect(
                        QRectF(left, 0, right - left, self.height()), QColor(colors.warning_soft)
                    )
                painter.setPen(QPen(QColor(colors.training), 1.6))
                painter.drawPolyline(QPolygonF(points))
            _draw_dots(painter, [current_point] if np.isfinite(x[-1]) else [], colors.text, 7)


def _draw_dots(painter: QPainter, points: list[QPointF], color: str, size: float) -> None:
    painter.setPen(QPen(QColor(color), size, c=Qt.PenCapStyle.RoundCap))
    painter.drawPoints(QPolygonF(points))


class FeatureControl(QWidget):
    # Arguments: feature index, new value.
    value_changed = Signal(int, float)
    value_rejected = Signal(object)

    def __init__(self, what_if: WhatIfAnalysis, feature_index: int, dataset: Dataset) -> None:
        super().__init__()
        self._what_if, self.feature_index, self._dataset = what_if, feature_index, dataset
        self._domain, name = what_if.domains[feature_index], what_if.column_names[feature_index]
        self.sparkline, self.name = ResponseSparkline(what_if, feature_index), ElidedLabel(name)
        self.name.setToolTip(escape_tooltip(name))
        self.slider: Slider | None = None
        self.field: ComboBox | LineEdit = ComboBox(name) if self._domain.column.is_labeled else LineEdit()
        slider_layout = make_vbox((self.sparkline, 1), gap=0)
        if isinstance(self.field, ComboBox):
            self.field.value_selected.connect(self._on_category_selected)
        else:
            max_tick = len(self._domain.column.values) - 1
            self.slider = Slider(name, 0, max_tick, step_count=max(max_tick, 1))
            self.slider.number_changed.connect(self._on_slider_moved)
            slider_layout.addWidget(self.slider)
            self.field.setAccessibleName(f"Value of {name}")
            self.field.setPlaceholderText("blank")
            self.field.editingFinished.connect(self._on_text_edited)
        labeled_field = make_frame(make_vbox(self.name, self.field, STRETCH, gap=2))
        labeled_field.setFixedWidth(132)
        self.setLayout(make_hbox(labeled_field, (slider_layout, 1), gap=4))
        self.show_value()

    def show_value(self) -> None:
        domain, value = self._domain, self._what_if.values[self.feature_index]
        if isinstance(self.field, ComboBox):
            training_codes = sorted(domain.training_codes, key=domain.column.labels.__getitem__)
            codes: dict[Any, None] = dict.fromkeys([*training_codes, int(value), -1])
            self.field.set_choices({code: domain.format_value(code) or "(blank)" for code in codes})
            self.field.set_value(int(value))
            return
        assert self.slider is not None
        self.slider.set_number(
            int(np.abs(domain.column.values - (domain.default_value if np.isnan(value) else value)).argmin())
        )
        self.field.setText(domain.format_value(value))
        self.field.setCursorPosition(0)
        set_style_property(self.field, "invalid", bool(value < domain.low or value > domain.high))

    def _on_category_selected(self, code: int) -> None:
        self.value_changed.emit(self.feature_index, code)

    def _on_slider_moved(self, tick: float) -> None:
        self.value_changed.emit(self.feature_index, self._domain.column.values[round(tick)])

    def _on_text_edited(self) -> None:
        assert isinstance(self.field, LineEdit)
        if not self.field.isModified():
            return
        try:
            cell = editing.parse_cell(self._dataset, self._domain.column, self.field.text())
        except UserError as error:
            self.show_value()
            self.value_rejected.emit(error)
        else:
            self.value_changed.emit(self.feature_index, cell.values[0])
