"""The Predict page."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QApplication, QCheckBox

from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator
from neurosim.data.dataset import Dataset, Role
from neurosim.data.preparation import get_source_table
from neurosim.data.read_options import ReadOptions
from neurosim.gui.context import WindowContext
from neurosim.gui.dialogs import ask_open_path
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.predict.mapping import ColumnMappingForm
from neurosim.gui.pages.predict.predictions_card import PredictionsCard
from neurosim.gui.pages.predict.row_editor import RowEditor
from neurosim.gui.prediction_export import export_predictions
from neurosim.gui.widgets.banner import Actions, Banner
from neurosim.gui.widgets.controls import CollapsibleSection, ComboBox, make_button, set_accessible_text
from neurosim.gui.widgets.layout import STRETCH, Card, make_frame, make_scroll_area, make_vbox
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.gui.widgets.text import Label
from neurosim.gui.widgets.threshold_slider import ThresholdSlider
from neurosim.inference.manual_entry import parse_entered_cells
from neurosim.inference.prediction import (
    MissingColumnsError,
    Predictions,
    build_reference_dataset,
    get_required_columns,
    get_target_source_columns,
)
from neurosim.inference.ranking import RankOrder
from neurosim.operations import predict_table
from neurosim.presentation.inspection import describe_prediction
from neurosim.project.project import Project
from neurosim.project.run import Run

# Smaller tables are predicted without a progress bar.
_MIN_ROW_COUNT_FOR_PROGRESS = 10_000
_ORDER_TITLES: dict[object, str] = {
    None: "As in the table",
    RankOrder.DESCENDING: "Ranked, highest first",
    RankOrder.ASCENDING: "Ranked, lowest first",
}
# Rows that were read, cells that were typed, or None for the run's own table.
_InputData = Dataset | dict[str, list[str]] | None


class _OutputOptions(NamedTuple):
    raw: bool
    has_reasons: bool
    order: RankOrder | None


@dataclass(frozen=True, eq=False)
class _LoadedRows:
    source: Path | str
    dataset: Dataset
    # Training column types and mapping used to read the rows; if they change, the rows are reloaded.
    read_key: object


@dataclass(frozen=True, eq=False)
class _PredictionResponse:
    request_key: tuple[object, ...]
    run: Run
    result: Predictions | UserError


class PredictPage(Page):
    key = PageKey.PREDICT
    shows_run = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._mapping: dict[str, str] = {}
        self._loaded_rows: _LoadedRows | None = None
        self._response: _PredictionResponse | None = None
        self._is_manual_entry = self._is_loaded_table = False
        self._request_key: object = None
        self.banner, self.row_editor, self.predictions_card = (
            Banner(role="lead"),
            RowEditor(),
            PredictionsCard(self._export_predictions),
        )
        self.row_editor.edited.connect(self.update_page)
        self.missing_columns_form, self.mapping_form = ColumnMappingForm(), ColumnMappingForm()
        self.missing_columns_form.setMaximumWidth(360)
        self._missing_card = Card(
            "Which column stands for each?",
            (make_scroll_area(make_vbox(self.missing_columns_form, STRETCH)), 1),
        )
        for form in (self.missing_columns_form, self.mapping_form):
            form.mapped.connect(self._map_column)
        self.body.addLayout(
            make_vbox(self.banner, (self.row_editor, 2), (self.predictions_card, 3), (self._missing_card, 3))
        )
        self._build_settings()

    def _build_settings(self) -> None:
        self._source_actions: Actions = {
            "Open rows…": self._open_file,
            "Paste": self._paste_rows,
            "Type rows": self._start_manual_entry,
            "Score the loaded table": self._select_loaded_table,
        }
        icons = ("open", "paste", "edit", "data")
        buttons = [
            make_button(text, action, icon=icon)
            for (text, action), icon in zip(self._source_actions.items(), icons, strict=True)
        ]
        self._loaded_table_button = buttons[-1]
        self.reasons_checkbox = QCheckBox("Top three reasons")
        set_accessible_text(
            self.reasons_checkbox,
            "Top three reasons",
            "Adds the inputs that move each row's prediction most.",
        )
        self.reasons_checkbox.toggled.connect(self.update_page)
        self.order_selector = ComboBox("Row order", _ORDER_TITLES)
        self.order_selector.value_selected.connect(self.update_page)
        self._output_box = make_frame(
            make_vbox(Label("Row order"), self.order_selector, self.reasons_checkbox, gap=6)
        )
        self.sheets = ComboBox("Sheet")
        self.sheets.value_selected.connect(self._select_sheet)
        self.coverage = SettingsPanel(self.document, "interpreter", ["coverage"], hides_inapplicable=False)
        self.threshold = ThresholdSlider(self.document)
        help_text = "Confidence is the answer's lead over the next best: 0 is a tie. It is not a probability."
        self._confidence = make_frame(
            make_vbox(self.threshold, Label(help_text, "caption", wrap=True), gap=6)
        )
        self.raw_outputs_checkbox = QCheckBox("Show raw outputs")
        set_accessible_text(
            self.raw_outputs_checkbox,
            "Show raw outputs",
            "Adds the network's own outputs, before they become an answer.",
        )
        self.raw_outputs_checkbox.toggled.connect(self.update_page)
        self.advanced = CollapsibleSection("Advanced")
        self._mapping_title = Label("Read each column from", "heading")
        self.advanced.body.addLayout(
            make_vbox(self.raw_outputs_checkbox, self._mapping_title, self.mapping_form)
        )
        self._source_box = make_frame(make_vbox(Label("Rows", "heading"), *buttons, self.sheets, gap=6))
        for widget in (self._source_box, self._output_box, self._confidence, self.coverage, self.advanced):
            self.settings_layout.addWidget(widget)

    @property
    def has_settings(self) -> bool:
        return self.document.run is not None

    def reset_state(self) -> None:
        self._mapping, self._is_manual_entry, self._is_loaded_table = {}, False, False
        self._loaded_rows = self._response = self._request_key = self.predictions_card.predictions = None
        self.row_editor.reset_state()

    def handle_dropped_source(self, source: Path | str) -> bool:
        if self.document.run is not None:
            self._read_rows(source, ReadOptions(), {})
        return self.document.run is not None

    def refresh_content(self, project: Project) -> None:
        if (run := self.require_run("to answer new rows")) is None:
            return
        self._is_loaded_table &= run.series is None
        rows = None if self._is_manual_entry or self._is_loaded_table else self._loaded_rows
        self._refresh_settings(run, rows)
        if self._is_manual_entry:
            self.row_editor.sync_columns(run)
            self._request_predictions(run, self.row_editor.get_cells())
        elif self._is_loaded_table:
            self._request_predictions(run, None)
        elif rows is None:
            self._show_source_prompt(run)
        elif rows.read_key != (read_key := _compute_read_key(run, self._mapping)):
            reload_rows = partial(self._read_rows, rows.source, rows.dataset.read_options, self._mapping)
            if self._request_key != read_key:
                self._request_key = read_key
                reload_rows()
            is_reading = self.context.jobs.find_job(JobKind.READ) is not None
            text = "Reading the rows…" if is_reading else f"The rows must be read again for {run.name}."
            self.show_empty_state(text, {} if is_reading else {"Read again": reload_rows})
        else:
            self._request_predictions(run, rows.dataset)

    def _refresh_settings(self, run: Run, rows: _LoadedRows | None) -> None:
        has_source = self._is_manual_entry or self._is_loaded_table or rows is not None
        self._source_box.setVisible(has_source)
        self._output_box.setVisible(has_source and run.series is None)
        self._loaded_table_button.setVisible(run.series is None)
        self._confidence.setVisible(run.effective_experiment.is_classification)
        self.threshold.show_value(run.effective_experiment.settings.threshold)
        self.coverage.setVisible(not run.effective_experiment.is_classification)
        self.raw_outputs_checkbox.setVisible(run.series is None)
        self.advanced.setVisible((run.series is None and not self._is_loaded_table) or rows is not None)
        self.sheets.setVisible(rows is not None and len(rows.dataset.sheets) > 1)
        for widget in (self._mapping_title, self.mapping_form):
            widget.setVisible(rows is not None)
        if rows is not None:
            names = tuple(dict.fromkeys((*get_target_source_columns(run), *get_required_columns(run))))
            self.mapping_form.show_columns(names, rows.dataset.table, self._mapping)
            self.sheets.set_choices({name: name for name in rows.dataset.sheets})
            self.sheets.set_value(rows.dataset.resolved_options.sheet)

    def _show_source_prompt(self, run: Run) -> None:
        detail = "Columns are matched by name. If the target is there too, the answers are scored."
        if run.series is not None:
            detail = "In a longer or later stretch of the series, each row is predicted from its past."
        self.show_empty_state(
            f"Which rows should run {run.number} answer?",
            {
                x: y
                for x, y in self._source_actions.items()
                if run.series is None or y != self._select_loaded_table
            },
            f"{detail} You can also drop a file here.",
        )

    def _request_predictions(self, run: Run, input_data: _InputData) -> None:
        mapping = self._mapping if isinstance(input_data, Dataset) else {}
        order, is_tabular = self.order_selector.value, run.series is None
        options = _OutputOptions(
            self.raw_outputs_checkbox.isChecked(),
            is_tabular and self.reasons_checkbox.isChecked(),
            order if is_tabular and isinstance(order, RankOrder) else None,
        )
        request_key = (
            input_data,
            run.model,
            run.name,
            run.effective_experiment.settings,
            mapping,
            options,
        )
        if request_key != self._request_key:
            self._request_key = request_key
            generator = _compute_response(request_key, run, input_data, mapping, options)
            self.context.jobs.cancel_job(JobKind.PREDICT)
            if input_data is None or (
                isinstance(input_data, Dataset) and input_data.table.row_count >= _MIN_ROW_COUNT_FOR_PROGRESS
            ):
                self.context.jobs.start_job("Answering", generator, self._on_response, JobKind.PREDICT)
            else:
                self.context.jobs.start_silent_job(JobKind.PREDICT, generator, self._on_response)
        response, is_running = self._response, self.context.jobs.find_job(JobKind.PREDICT) is not None
        is_current = response is not None and response.request_key == request_key
        # While a slider moves or a cell is edited, keep the previous predictions until new ones arrive.
        if response and (
            is_current
            or (is_running and (self._is_manual_entry or response.request_key[:2] == request_key[:2]))
        ):
            self._show_response(response, is_current)
        elif self._is_manual_entry:
            self._set_cards_visible(show_predictions=True, show_missing_columns=False)
            self.predictions_card.clear_predictions()
            self.predictions_card.export_button.setEnabled(False)
            self.banner.set_message("Change the cells to see the answer.")
        elif is_running:
            self.show_empty_state("Answering…")
        else:
            self.show_empty_state(
                "Stopped before the rows were predicted.", {"Predict them": self._invalidate_request}
            )

    def _show_response(self, response: _PredictionResponse, is_current: bool) -> None:
        result, run, input_data = response.result, response.run, response.request_key[0]
        has_predictions = isinstance(result, Predictions)
        self._set_cards_visible(
            has_predictions or self._is_manual_entry, isinstance(result, MissingColumnsError)
        )
        self.predictions_card.export_button.setEnabled(is_current and has_predictions)
        notes = input_data.read_notes if isinstance(input_data, Dataset) else ()
        if isinstance(result, Predictions):
            severity = "warning" if result.has_warning.any() else "plain"
            headline_notes, detail_notes = result.notes[:2], result.notes[2:]
            if result.input_table.row_count == 1 and run.series is None:
                headline_notes, detail_notes = (
                    (describe_prediction(run, result.values, result.matched_table),),
                    result.notes,
                )
            self.banner.set_message(
                " ".join(headline_notes), severity, detail=" ".join((*detail_notes, *notes))
            )
            self.predictions_card.show_predictions(
                result,
                named_data.name
                if isinstance(named_data := input_data or run.requested_experiment.dataset, Dataset)
                else "Answers",
                _get_leading_column_names(run),
            )
        elif isinstance(result, MissingColumnsError) and isinstance(input_data, Dataset):
            self.missing_columns_form.show_columns(
                (*self._mapping, *result.names), input_data.table, self._mapping
            )
            self.banner.set_message(
                str(result),
                "warning",
                self._build_positional_mapping_actions(run, input_data),
                " ".join(notes),
            )
        elif self._is_manual_entry:
            self.predictions_card.clear_predictions()
            self.banner.set_message(str(result), "bad")
        else:
            self.show_empty_state("These rows cannot be predicted.", self._source_actions, str(result))

    def _set_cards_visible(self, show_predictions: bool, show_missing_columns: bool) -> None:
        self.row_editor.setVisible(self._is_manual_entry)
        self.predictions_card.setVisible(show_predictions)
        self._missing_card.setVisible(show_missing_columns)

    def _build_positional_mapping_actions(self, run: Run, input_data: Dataset) -> Actions:
        """Return an action that maps columns by position, if no name matches but the column count does."""
        training_names, names = (
            get_source_table(run.requested_experiment.dataset).names,
            input_data.table.names,
        )
        non_target_names = tuple(name for name in training_names if name not in run.model.target.names)
        for column_order in (training_names, non_target_names, get_required_columns(run)):
            if len(column_order) == len(names) and not any(map(input_data.table.find_column, column_order)):
                return {
                    "Match in order": partial(self._set_mapping, dict(zip(column_order, names, strict=True)))
                }
        return {}

    def _on_response(self, response: _PredictionResponse) -> None:
        self._response = response
        self.update_page()

    def _invalidate_request(self) -> None:
        self._request_key = None
        self.update_page()

    def _read_rows(self, source: Path | str, options: ReadOptions, mapping: dict[str, str]) -> None:
        if (run := self.document.run) is None:
            return
        mapping = {
            name: source_name
            for name, source_name in mapping.items()
            if run.requested_experiment.dataset.table.find_column(name)
        }

        def on_result(dataset: Dataset) -> None:
            self._loaded_rows, self._mapping = (
                _LoadedRows(source, dataset, _compute_read_key(run, mapping)),
                mapping,
            )
            self._is_manual_entry = self._is_loaded_table = False
            self._invalidate_request()

        self.context.jobs.cancel_job(JobKind.READ)
        self.context.files.read_dataset(source, on_result, options, build_reference_dataset(run, mapping))

    def _open_file(self) -> None:
        if path := ask_open_path(self, "Open rows to answer"):
            self.handle_dropped_source(path)

    def _paste_rows(self) -> None:
        if text := QApplication.clipboard().text():
            self.handle_dropped_source(text)
        else:
            self.context.messages.show_message(
                "The clipboard has no cells. Copy some rows with their column names first."
            )

    def _start_manual_entry(self) -> None:
        self._is_manual_entry, self._is_loaded_table, self._response = True, False, None
        self._invalidate_request()

    def _select_loaded_table(self) -> None:
        self._is_manual_entry, self._is_loaded_table, self._response = False, True, None
        self._invalidate_request()

    def _select_sheet(self, sheet: str) -> None:
        if self._loaded_rows is not None:
            self._read_rows(self._loaded_rows.source, ReadOptions(sheet=sheet), {})

    def _map_column(self, required_name: str, input_name: str | None) -> None:
        self._set_mapping(
            {
                name: source_name
                for name, source_name in (self._mapping | {required_name: input_name}).items()
                if source_name
            }
        )

    def _set_mapping(self, mapping: dict[str, str]) -> None:
        self._mapping = mapping
        self.update_page()

    def _export_predictions(self) -> None:
        if self._response is not None and isinstance(self._response.result, Predictions):
            export_predictions(self, self._response.run, self._response.result, "predictions")


def _compute_read_key(run: Run, mapping: dict[str, str]) -> object:
    table, names = (
        get_source_table(run.requested_experiment.dataset),
        (*get_required_columns(run), *get_target_source_columns(run)),
    )
    columns = {column.name: column for column in table.columns}
    return (
        [(name, columns[name].column_type, columns[name].labels) for name in names],
        run.requested_experiment.dataset.missing_codes,
        mapping,
    )


def _get_leading_column_names(run: Run) -> tuple[str, ...]:
    """Return the names of the time or ID column and of the targets."""
    names = (
        [*run.series.layout.time_source_columns, *run.series.layout.series_columns]
        if run.series
        else [c.name for c in run.requested_experiment.dataset.get_columns_by_role(Role.ID)][:1]
    )
    return (*names, *run.model.target.names)


def _compute_response(
    request_key: tuple[object, ...],
    run: Run,
    input_data: _InputData,
    mapping: dict[str, str],
    options: _OutputOptions,
) -> ProgressGenerator[_PredictionResponse]:
    try:
        rows = (
            (yield from parse_entered_cells(run, input_data)) if isinstance(input_data, dict) else input_data
        )
        return _PredictionResponse(request_key, run, (yield from predict_table(run, rows, mapping, *options)))
    except UserError as error:
        return _PredictionResponse(request_key, run, error)
