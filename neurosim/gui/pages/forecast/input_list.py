"""Controls that choose the series column, and how each other column is used in a forecast."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from neurosim.data import editing
from neurosim.data.dataset import Role
from neurosim.data.table import ColumnType
from neurosim.forecasting.series_layout import can_be_exogenous
from neurosim.gui.document import Document
from neurosim.gui.widgets.controls import ComboBox, set_accessible_text
from neurosim.gui.widgets.layout import make_frame, make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project
from neurosim.project.results.forecasting import SeriesLayout
from neurosim.settings.settings import AUTOMATIC, Settings
from neurosim.settings.spec import get_setting_specs

_ROW_HEIGHT, _MAX_VISIBLE_ROWS = 24, 5
_SPECS = get_setting_specs(Settings)


class ColumnCheckList(QListWidget):
    # Emits the column's name and whether it is now checked.
    column_toggled = Signal(str, bool)

    def __init__(self, name: str, help: str) -> None:
        super().__init__()
        self._names = list[str]()
        set_accessible_text(self, name, help)
        self.itemChanged.connect(self._emit_column_toggled)

    def show_columns(self, names: list[str], checked_names: tuple[str, ...]) -> None:
        with QSignalBlocker(self):
            if names != self._names:
                self._names = names
                self.clear()
                self.addItems(names)
                self.setFixedHeight(min(len(names), _MAX_VISIBLE_ROWS) * _ROW_HEIGHT + 6)
            for index, name in enumerate(names):
                self.item(index).setSizeHint(QSize(0, _ROW_HEIGHT))
                state = Qt.CheckState.Checked if name in checked_names else Qt.CheckState.Unchecked
                self.item(index).setCheckState(state)

    def _emit_column_toggled(self, item: QListWidgetItem) -> None:
        self.column_toggled.emit(self._names[self.row(item)], item.checkState() is Qt.CheckState.Checked)


class SeriesColumnsPanel(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._known_names = document, tuple[str, ...]()
        series_spec, known_spec = _SPECS["series_column"], _SPECS["known_input"]
        self.series_selector = ComboBox(series_spec.label)
        set_accessible_text(self.series_selector, series_spec.label, series_spec.help)
        self.series_selector.value_selected.connect(
            lambda names: document.update_settings(series_column=names)
        )
        self.input_list = ColumnCheckList(
            "Other inputs", "Columns whose earlier values may help the forecast."
        )
        self.input_list.column_toggled.connect(self._set_input)
        self.known_list = ColumnCheckList(known_spec.label, known_spec.help)
        self.known_list.column_toggled.connect(self._set_known)
        self._input_box = make_frame(
            make_vbox(
                make_vbox(Label("Other inputs"), self.input_list, gap=4),
                make_vbox(
                    Label(known_spec.label),
                    self.known_list,
                    Label(known_spec.help, "caption", wrap=True),
                    gap=4,
                ),
                gap=14,
            )
        )
        self.setLayout(
            make_vbox(
                make_vbox(Label(series_spec.label), self.series_selector, gap=3), self._input_box, gap=14
            )
        )

    def show_layout(self, experiment: Experiment, layout: SeriesLayout | None) -> None:
        """Show the columns of `experiment`. `layout` is None while it is unknown or ambiguous."""
        dataset, selected_names = experiment.dataset, experiment.settings.series_column
        columns = [
            x
            for x in dataset.table.columns
            if x not in dataset.targets and x.column_type is not ColumnType.DATE
        ]
        detected = (
            f" ({', '.join(layout.series_columns) or 'none'})" if layout and selected_names is None else ""
        )
        choices: dict[object, str] = {None: AUTOMATIC + detected, (): "None"}
        choices.update({(column.name,): column.name for column in columns})
        choices.update({selected_names: ", ".join(selected_names)} if selected_names else {})
        self.series_selector.set_choices(choices)
        self.series_selector.set_value(selected_names)
        names = [
            x.name
            for x in columns
            if layout and x.column_type is not ColumnType.TEXT and can_be_exogenous(x, layout)
        ]
        self._known_names = layout.known_inputs if layout else ()
        self.input_list.show_columns(
            names, (*(column.name for column in experiment.inputs), *self._known_names)
        )
        self.known_list.show_columns(names, self._known_names)
        self._input_box.setVisible(bool(names))

    def _set_input(self, name: str, is_used: bool) -> None:
        change = partial(self._change_input, name, is_used, is_used and name in self._known_names)
        self._document.edit_project(f"{'Use' if is_used else 'Ignore'} {name}", change)

    def _set_known(self, name: str, is_known: bool) -> None:
        description = f"Mark {name} as {'known' if is_known else 'not known'} in advance"
        self._document.edit_project(description, partial(self._change_input, name, True, is_known))

    def _change_input(self, name: str, is_used: bool, is_known: bool, project: Project) -> Project:
        role = Role.INPUT if is_used else Role.IGNORED
        project = project.with_dataset(editing.with_roles(project.dataset, [name], role))
        if is_known == (name in self._known_names):
            return project
        other_names = [other for other in self._known_names if other != name]
        return project.with_settings(known_input=(*other_names, *[name] * is_known))
