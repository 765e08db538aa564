"""The Forecast page: forecasts of one or more time series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data import editing
from neurosim.data.dataset import Task
from neurosim.data.table import ColumnType, Table
from neurosim.forecasting.forecast import RunForecast, compute_forecast, get_max_horizon
from neurosim.forecasting.forecast_table import convert_forecast_to_predictions
from neurosim.forecasting.forecaster import get_series_fit
from neurosim.forecasting.series_layout import AmbiguousSeriesError
from neurosim.forecasting.series_preparation import PreparedSeries, prepare_series
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.forecast.input_list import SeriesColumnsPanel
from neurosim.gui.pages.forecast.plan_editor import PlanDraft, PlanEditor
from neurosim.gui.prediction_export import export_predictions
from neurosim.gui.widgets.banner import Banner
from neurosim.gui.widgets.controls import ComboBox, SegmentedControl, SpinBox, make_button
from neurosim.gui.widgets.diagnostic_banner import DiagnosticBanner
from neurosim.gui.widgets.layout import STRETCH, Card, make_frame, make_scroll_area, make_vbox
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.gui.widgets.tab_stack import TabStack
from neurosim.gui.widgets.table_view import TableCard
from neurosim.gui.widgets.text import Label
from neurosim.inference.prediction import Predictions
from neurosim.plots.time_series import build_forecast_figure, build_history_figure
from neurosim.presentation import forecasting
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project
from neurosim.project.run import Run
from neurosim.settings.settings import MAX_HORIZON

# The plot initially shows only the latest steps, because a long history compresses the forecast.
_RECENT_STEP_COUNT = 150
# The key of the total in the series selector; the other keys are series indices.
_TOTAL_INDEX = -1


@dataclass(frozen=True, eq=False)
class _ForecastViewModel:
    request_key: tuple[object, ...]
    run: Run
    diagnostics: tuple[Diagnostic, ...]
    forecast: RunForecast
    predictions: Predictions
    lead_time_errors: Table | None
    series_errors: Table | None


def _prepare_preview(experiment: Experiment) -> ProgressGenerator[PreparedSeries | UserError]:
    yield Progress("Reading the series")
    try:
        return prepare_series(experiment)
    except UserError as error:
        return error


def _build_forecast_view_model(
    request_key: tuple[object, ...], run: Run, draft: PlanDraft
) -> ProgressGenerator[_ForecastViewModel]:
    try:
        forecast = yield from compute_forecast(
            run, run.horizon, draft.table, (yield from draft.parse_cells(run))
        )
    except UserError as error:
        forecast = yield from compute_forecast(run, run.horizon)
        forecast = replace(forecast, notes=(f"The planned values are not used. {error}", *forecast.notes))
    return _ForecastViewModel(
        request_key,
        run,
        forecasting.build_forecast_diagnostics(run),
        forecast,
        (yield from convert_forecast_to_predictions(run, forecast, includes_total=True)),
        forecasting.build_lead_time_table(run),
        forecasting.build_series_error_table(run),
    )


def _enable_forecasting(project: Project) -> Project:
    return project.with_dataset(editing.with_task(project.dataset, Task.REGRESSION)).with_settings(
        forecast=True
    )


class ForecastPage(Page):
    key = PageKey.FORECAST

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._preview_loader, self._forecast_loader = (
            LatestResultLoader(context.jobs, JobKind.TIME_SERIES),
            LatestResultLoader(context.jobs, JobKind.FORECAST),
        )
        self._preview: PreparedSeries | UserError | None = None
        self._result: _ForecastViewModel | None = None
        self._rendered_key: object = None
        self._build_body()
        self._build_settings()

    def _build_body(self) -> None:
        self.diagnostic_banner, self.training_prompt = DiagnosticBanner(self.context), Banner(role="lead")
        self.note_banner, self.plot = Banner(), PlotCard()
        self.history_range_selector = SegmentedControl("History shown", {"recent": "Recent", "all": "All"})
        self.history_range_selector.set_value("recent")
        self.history_range_selector.value_selected.connect(self.update_page)
        self.plot.header.insertWidget(1, self.history_range_selector)
        self.table, self.details = TableCard("Steps ahead"), Label(wrap=True)
        self.details.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.series_table, self.lead_time_table = (
            TableCard("Test error of each series"),
            TableCard("Test error at each step ahead"),
        )
        self.plan_editor = PlanEditor(self.context)
        self.plan_editor.edited.connect(self.update_page)
        self._details_card = Card("", (make_scroll_area(make_vbox(self.details, STRETCH)), 1))
        self.tabs = TabStack("Forecast views")
        self._tab_row = self.set_tabs(self.tabs.tab_bar)
        for widget, title in (
            (self.plot, "Plot"),
            (self.table, "Steps ahead"),
            (self.plan_editor, "Planned values"),
            (self.series_table, "Each series"),
            (self.lead_time_table, "Test"),
            (self._details_card, "Details"),
        ):
            self.tabs.add_tab(widget, title)
        self.body.addLayout(
            make_vbox(self.diagnostic_banner, self.training_prompt, self.note_banner, (self.tabs, 1))
        )

    def _build_settings(self) -> None:
        self.series_selector = ComboBox("Series shown")
        self.series_selector.value_selected.connect(self.update_page)
        self._series_box = make_frame(make_vbox(Label("Series shown"), self.series_selector, gap=4))
        self.horizon_spin_box = SpinBox("Steps ahead", 1, MAX_HORIZON)
        self.horizon_spin_box.valueChanged.connect(
            lambda horizon: self.document.update_settings("horizon", horizon=horizon)
        )
        self.export_button = make_button("Export the forecast…", self._export_forecast, icon="export")
        coverage_panel = SettingsPanel(self.document, "forecast", ["coverage"], hides_inapplicable=False)
        horizon_layout = make_vbox(Label("Steps ahead"), self.horizon_spin_box, gap=4)
        self._horizon_box = make_frame(make_vbox(horizon_layout, coverage_panel, self.export_button, gap=14))
        self.columns_panel = SeriesColumnsPanel(self.document)
        excluded_names = ["forecast", "horizon", "series_column", "known_input"]
        self.settings = SettingsPanel(self.document, "forecast", excluded_names=excluded_names)
        self.settings.basic_layout.addWidget(self.columns_panel)
        for widget in (self._series_box, self._horizon_box, self.settings):
            self.settings_layout.addWidget(widget)

    @property
    def has_settings(self) -> bool:
        project = self.document.project
        return project is not None and bool(
            project.settings.forecast or (project.current_run and project.current_run.series)
        )

    def reset_state(self) -> None:
        self._preview = self._result = self._rendered_key = None
        self.plan_editor.draft = PlanDraft()

    def handle_dropped_source(self, source: Path | str) -> bool:
        if is_planning := self.plan_editor.isVisible():
            self.plan_editor.load_source(source)
        return is_planning

    def refresh_content(self, project: Project) -> None:
        experiment, settings = project.experiment, project.settings
        run = project.current_run if project.current_run and project.current_run.series else None
        self.shows_run = run is not None
        self.settings.setVisible(settings.forecast)
        self._horizon_box.setVisible(run is not None)
        if settings.forecast:
            self._preview_loader.request_result(
                (experiment.dataset, replace(settings, horizon=None)),
                partial(_prepare_preview, experiment),
                self._make_result_setter("_preview"),
            )
            layout = self._preview.layout if isinstance(self._preview, PreparedSeries) else None
            self.columns_panel.show_layout(experiment, layout)
        if run is not None:
            self._show_run(run)
        elif isinstance(self._preview, PreparedSeries) and settings.forecast:
            self._show_series(self._preview)
        else:
            self._series_box.hide()
            self._show_prompt(project)

    def _show_prompt(self, project: Project) -> None:
        if not project.settings.forecast:
            self._show_enable_prompt(project)
        elif isinstance(error := self._preview, AmbiguousSeriesError):
            answers = {
                label: partial(self._apply_answer, dict(changes)) for label, changes in error.choices.items()
            }
            self.show_empty_state(error.question, answers, "You can change the answer later, under Advanced.")
        elif isinstance(error, UserError):
            actions = {"Go to Data": partial(self.context.navigation.navigate_to, PageKey.DATA)}
            self.show_empty_state("This table cannot be forecast yet.", actions, str(error))
        else:
            self.show_empty_state("Reading the series…")

    def _apply_answer(self, changes: dict[str, Any]) -> None:
        self.document.update_settings(**changes)

    def _make_result_setter(self, attribute_name: str) -> Callable[[object], None]:
        def set_result(result: object) -> None:
            setattr(self, attribute_name, result)
            self.update_page()

        return set_result

    def _show_enable_prompt(self, project: Project) -> None:
        targets = project.dataset.targets
        detail = "For rows that follow each other in time, such as monthly sales, with any trend or season."
        if len(targets) == 1 and targets[0].column_type is ColumnType.NUMBER:
            actions = {
                "Turn forecasting on": partial(
                    self.document.edit_project, "Turn forecasting on", _enable_forecasting
                )
            }
            self.show_empty_state(f"Forecast {targets[0].name} from its own past.", actions, detail)
        else:
            self.show_empty_state("To forecast, choose one column of numbers as the target.", detail=detail)

    def _select_series(self, labels: Sequence[str], has_total: bool) -> int:
        """List `labels` in the series selector, and return the selected index or `_TOTAL_INDEX`."""
        choices: dict[object, str] = {_TOTAL_INDEX: f"Total of {len(labels):,} series"} if has_total else {}
        choices.update(enumerate(labels))
        # A new list of choices starts at its first, which after training is the total.
        previous = self.series_selector.value if self.series_selector.count() == len(choices) else None
        self.series_selector.set_choices(choices)
        self.series_selector.set_value(index := previous if previous in choices else next(iter(choices)))
        self._series_box.setVisible(len(labels) > 1)
        assert isinstance(index, int)
        return index

    def _show_series(self, prepared: PreparedSeries) -> None:
        for widget in (
            self.diagnostic_banner,
            self.note_banner,
            self.history_range_selector,
            self._tab_row,
        ):
            widget.hide()
        is_training = self.context.jobs.is_training
        text = "Training…" if is_training else "Train a network to forecast this series."
        actions = {} if is_training else {"Train & test": self.context.training.start_training}
        self.training_prompt.set_message(
            text, "warning" if prepared.notes[1:] else "info", actions, " ".join(prepared.notes)
        )
        self.tabs.setCurrentWidget(self.plot)
        index = self._select_series(prepared.labels, has_total=False)
        if self._update_rendered_key(prepared, index):
            series, target = prepared.series[index], prepared.layout.target
            self.plot.set_figure(
                build_history_figure(series.time, series.table[target], prepared.labels[index])
            )

    def _show_run(self, run: Run) -> None:
        with QSignalBlocker(self.horizon_spin_box):
            self.horizon_spin_box.setMaximum(get_max_horizon(run))
            self.horizon_spin_box.setValue(run.horizon)
        draft, coverage = self.plan_editor.draft, run.effective_experiment.settings.coverage
        request_key = (run.model, run.number, run.title, coverage, run.horizon, draft)
        self._forecast_loader.request_result(
            request_key,
            partial(_build_forecast_view_model, request_key, run, draft),
            self._make_result_setter("_result"),
        )
        result = self._result if self._result and self._result.run.model is run.model else None
        self.export_button.setEnabled(result is not None and result.request_key == request_key)
        if result is None:
            self.show_empty_state("Forecasting…")
            return
        notes = get_series_fit(run).notes
        repair_actions = {
            format_count(len(notes) - 1, "repair"): partial(self.tabs.setCurrentWidget, self._details_card)
        }
        self.training_prompt.hide()
        first, *others = (x for x in result.diagnostics if x.code != DiagnosticCode.INTERVAL_COVERAGE)
        self.diagnostic_banner.set_diagnostic(first, others, repair_actions if notes[1:] else {})
        self.note_banner.set_message(" ".join(result.forecast.notes), "warning")
        self._tab_row.show()
        forecasts = result.forecast.series
        index = self._select_series(
            [forecast.label for forecast in forecasts], result.forecast.total is not None
        )
        if self._update_rendered_key(result, index, self.history_range_selector.value):
            self._render_result(result, index)

    def _render_result(self, result: _ForecastViewModel, index: int) -> None:
        run, is_total = result.run, index == _TOTAL_INDEX
        forecast = result.forecast.main_forecast if is_total else result.forecast.series[index]
        recent_step_count = max(_RECENT_STEP_COUNT, 4 * run.horizon)
        is_long = len(forecast.values) > 1.5 * recent_step_count
        self.history_range_selector.setVisible(is_long)
        shows_recent = is_long and self.history_range_selector.value == "recent"
        self.plot.set_figure(build_forecast_figure(forecast, recent_step_count if shows_recent else None))
        self.table.set_title(result.predictions.notes[0])
        self.table.view.set_table(result.predictions.table, "forecast")
        for card, table in (
            (self.series_table, result.series_errors),
            (self.lead_time_table, result.lead_time_errors),
        ):
            self.tabs.set_tab_visible(card, table is not None)
            if table is not None:
                card.view.set_table(table)
        self.tabs.set_tab_visible(self.plan_editor, bool(get_series_fit(run).layout.known_inputs))
        self.plan_editor.show_forecast(result.forecast.series[max(index, 0)], is_total)
        interval_notes = [
            f"{diagnostic.message} {diagnostic.explanation}"
            for diagnostic in result.diagnostics
            if diagnostic.code == DiagnosticCode.INTERVAL_COVERAGE
        ]
        description = forecasting.describe_forecast_model(run, None if is_total else index)
        self.details.setText("\n\n".join([description, *interval_notes, *get_series_fit(run).notes]))

    def _update_rendered_key(self, *key: object) -> bool:
        """Record `key` as what is displayed, and return whether it differs from the previous key."""
        is_new, self._rendered_key = key != self._rendered_key, key
        return is_new

    def _export_forecast(self) -> None:
        if self._result is not None:
            export_predictions(self, self._result.run, self._result.predictions, "forecast")
