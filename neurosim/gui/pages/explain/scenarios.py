"""The project's scenarios side by side, as predicted by the current run."""

from itertools import count

from PySide6.QtCore import Signal

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, quote_text
from neurosim.core.progress import ProgressGenerator
from neurosim.data.table import Table
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.explain.side_by_side import SideBySideCard
from neurosim.gui.pages.explain.view import ExplainView
from neurosim.gui.rename_dialog import open_name_dialog
from neurosim.inference.prediction import Predictions
from neurosim.inspection.scenarios import build_scenario, predict_scenarios
from neurosim.presentation.best_inputs import build_input_table, build_side_by_side_table
from neurosim.project.run import Run
from neurosim.project.scenario import Scenario


def ask_to_save_scenario(view: ExplainView, row: Table) -> None:
    """Ask for a name, and save the one-row table of inputs `row` in the project."""
    assert view.document.project is not None
    used_names = {scenario.name for scenario in view.document.project.scenarios}
    default_name = next(name for number in count(1) if (name := f"Scenario {number}") not in used_names)

    def save_scenario(name: str) -> None:
        if view.document.edit_project(
            "Save a scenario", lambda x: x.with_scenario(build_scenario(name, row))
        ):
            view.context.messages.show_status(f"Saved {quote_text(name)}. Compare it under Scenarios.")

    open_name_dialog(view, "Save as scenario", "Name:", default_name, save_scenario)


class ScenariosView(ExplainView):
    # Argument: a one-row table of inputs to show in What if.
    row_opened = Signal(object)

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._request_key: object = None
        self._scenarios: tuple[Scenario, ...] = ()
        # None until `_scenarios` are predicted. A scenario that the run cannot read gives an error.
        self._result: Predictions | UserError | None = None
        actions = {
            "Explore": self._open_scenario,
            "Rename…": self._rename_scenario,
            "Delete": self._delete_scenario,
        }
        self.card = SideBySideCard("Scenarios", dict(actions))
        self.body.addWidget(self.card, 1)
        self.add_setting(
            "Scenarios",
            help="A scenario keeps its inputs. The run selected in the list predicts it.",
        )

    def reset_state(self) -> None:
        super().reset_state()
        self._request_key = None

    def refresh_view(self, run: Run) -> None:
        assert self.document.project is not None
        scenarios, banner = self.document.project.scenarios, self.diagnostic_banner
        if (key := (run.model, run.effective_experiment.settings, scenarios)) != self._request_key:
            self._request_key, self._scenarios, self._result = key, scenarios, None
            self.context.jobs.cancel_job(JobKind.SCENARIOS)
            if scenarios:
                self.context.jobs.start_silent_job(
                    JobKind.SCENARIOS, _try_predict_scenarios(run, scenarios), self._on_result
                )
        banner.explanation_button.hide()
        names = [scenario.name for scenario in scenarios]
        if isinstance(self._result, Predictions):
            severity = "warning" if self._result.has_warning.any() else "plain"
            banner.set_message(
                f"{format_count(len(names), 'scenario')}, predicted by run {run.number}.", severity
            )
            self.card.show_table(build_side_by_side_table(self._result, names))
        elif self._result is not None:
            banner.set_message(
                f"Run {run.number} cannot predict the scenarios.", "warning", detail=str(self._result)
            )
            self.card.show_table(build_input_table(scenarios))
        else:
            detail = "" if scenarios else "Click Save as scenario… under Explore or Best inputs."
            banner.set_message("Predicting…" if scenarios else "No scenarios yet.", "plain", detail=detail)
            self.card.show_table(Table(()))

    def _on_result(self, result: Predictions | UserError) -> None:
        self._result = result
        self.emit_changed()

    def _open_scenario(self, index: int) -> None:
        if isinstance(self._result, Predictions):
            self.row_opened.emit(self._result.input_table.take(slice(index, index + 1)))

    def _rename_scenario(self, index: int) -> None:
        name = self._scenarios[index].name

        def rename_scenario(new_name: str) -> None:
            self.document.edit_project(
                "Rename a scenario", lambda x: x.with_scenario_name(name, new_name.strip())
            )

        open_name_dialog(self, "Rename the scenario", "Name:", name, rename_scenario)

    def _delete_scenario(self, index: int) -> None:
        name = self._scenarios[index].name
        self.document.edit_project("Delete a scenario", lambda project: project.without_scenario(name))


def _try_predict_scenarios(
    run: Run, scenarios: tuple[Scenario, ...]
) -> ProgressGenerator[Predictions | UserError]:
    try:
        return (yield from predict_scenarios(run, scenarios))
    except UserError as error:
        return error
