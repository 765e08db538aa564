"""Best inputs: the search for the inputs that maximize, minimize or match the prediction."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QPlainTextEdit

from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator
from neurosim.data.table import Table, normalize_name
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.explain.goal_form import GoalForm
from neurosim.gui.pages.explain.input_limits import InputLimits
from neurosim.gui.pages.explain.scenarios import ask_to_save_scenario
from neurosim.gui.pages.explain.side_by_side import SideBySideCard
from neurosim.gui.pages.explain.view import ExplainView
from neurosim.gui.pages.explain.what_if import WhatIfView
from neurosim.gui.widgets.controls import LineEdit, make_button, set_accessible_text
from neurosim.gui.widgets.layout import STRETCH, Card, clear_layout, make_hbox, make_scroll_area, make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.inspection.best_inputs.problem import OptimizationProblem, find_score_index
from neurosim.inspection.best_inputs.search import OptimizationResult, find_best_inputs
from neurosim.inspection.what_if import WhatIfAnalysis
from neurosim.presentation.best_inputs import OPTIMIZATION_CAVEAT, build_solution_table, describe_optimization
from neurosim.project.run import Run

_MAX_LISTED_INPUT_COUNT = 30
_CONSTRAINTS_HEIGHT = 100


class BestInputsView(ExplainView):
    # Argument: a one-row table of inputs to show in What if.
    row_opened = Signal(object)

    def __init__(self, context: WindowContext, what_if: WhatIfView) -> None:
        super().__init__(context)
        self._what_if = what_if
        self._state: WhatIfAnalysis | None = None
        self._limits: dict[int, InputLimits] = {}
        self._goal_forms: list[GoalForm] = []
        # The last search, and the settings that its predictions depend on.
        self._request: tuple[OptimizationProblem, object] | None = None
        self.result: OptimizationResult | UserError | None = None
        self._search, self._limits_layout = LineEdit(), make_vbox(gap=4)
        self._search.setAccessibleName("Find an input to limit")
        self._search.setPlaceholderText("Find an input")
        self._search.textChanged.connect(self._list_limits)
        self.constraints = QPlainTextEdit(placeholderText="[a] + [b] <= 9", tabChangesFocus=True)
        self.constraints.setObjectName("formula")
        self.constraints.setFixedHeight(_CONSTRAINTS_HEIGHT)
        set_accessible_text(self.constraints, "Constraints", "Formulas that must be true, one on each line.")
        self.constraints.textChanged.connect(self._discard_result)
        limits = make_scroll_area(make_vbox(self._limits_layout, STRETCH, margins=(0, 4, 4, 0)))
        limits.setMinimumSize(300, 60)
        limits_card = Card(
            "Minimum and maximum",
            self._search,
            (limits, 1),
            Label("Constraints, one on each line"),
            self.constraints,
        )
        self.solutions = SideBySideCard(
            "Solutions", {"Explore": self._open_solution, "Save as scenario…": self._save_solution}
        )
        self.body.addLayout(make_hbox((limits_card, 2), (self.solutions, 3), gap=12), 1)
        self._goals_layout, self.support_checkbox = make_vbox(), QCheckBox("Stay near the training rows")
        self.support_checkbox.setChecked(True)
        self.support_checkbox.toggled.connect(self._discard_result)
        self._start_button = make_button("Find best inputs", self._start_search, "primary")
        help = "Rules out values and combinations for which the model would give a warning."
        self.side.addLayout(self._goals_layout)
        self.side.addLayout(make_vbox(self.support_checkbox, Label(help, "caption", wrap=True), gap=3))
        self.side.addWidget(self._start_button)

    def on_model_changed(self, run: Run) -> None:
        self._clear_result()
        self._state, self._limits, self._goal_forms = None, {}, []
        clear_layout(self._limits_layout)
        clear_layout(self._goals_layout)

    def reset_state(self) -> None:
        super().reset_state()
        self._clear_result()
        self.constraints.clear()
        self.support_checkbox.setChecked(True)

    def refresh_view(self, run: Run) -> None:
        if self._state is None and self._what_if.state is not None:
            self._build_forms(run, self._what_if.state)
        if self._request and self._request[1] != run.effective_experiment.settings:
            self._clear_result()
        is_running, banner = (
            self.context.jobs.find_job(JobKind.BEST_INPUTS) is not None,
            self.diagnostic_banner,
        )
        self._start_button.setEnabled(self._state is not None)
        banner.explanation_button.hide()
        if isinstance(self.result, OptimizationResult) and self._request:
            headline, *warnings = describe_optimization(run, self._request[0], self.result)
            detail = " ".join([*warnings, OPTIMIZATION_CAVEAT])
            banner.set_message(headline, "warning" if warnings else "plain", detail=detail)
            self.solutions.show_table(build_solution_table(self.result.predictions))
            return
        self.solutions.show_table(Table(()))
        if self.result is not None:
            banner.set_message("No solution.", "warning", detail=str(self.result))
        else:
            detail = "Choose a goal, fix the inputs that you cannot change, and click Find best inputs."
            text = "Searching…" if is_running else "Which inputs give the best prediction?"
            banner.set_message(text, "plain", detail=detail)

    def _build_forms(self, run: Run, state: WhatIfAnalysis) -> None:
        self._state, target = state, run.model.target
        indices = [find_score_index(run, None)] if len(target.labels) == 2 else range(len(target.names))
        self._goal_forms = [GoalForm(run, index) for index in indices]
        for form in self._goal_forms:
            form.edited.connect(self._discard_result)
            self._goals_layout.addWidget(form)
        self._search.setVisible(len(state.column_names) > _MAX_LISTED_INPUT_COUNT)
        self._list_limits()

    def _list_limits(self) -> None:
        """Show the first inputs that match the search text. Hidden inputs keep their limits."""
        if (state := self._state) is None:
            return
        query = normalize_name(self._search.text()) if not self._search.isHidden() else ""
        matches = [index for index, name in enumerate(state.column_names) if query in normalize_name(name)]
        listed_indices = matches[:_MAX_LISTED_INPUT_COUNT]
        for index in listed_indices:
            if index not in self._limits:
                self._limits[index] = InputLimits(state, index)
                self._limits[index].edited.connect(self._discard_result)
                self._limits_layout.addWidget(self._limits[index])
        for index, limits in self._limits.items():
            limits.setVisible(index in listed_indices)

    def _build_problem(self, run: Run, names: tuple[str, ...]) -> OptimizationProblem:
        limits = {names[index]: control for index, control in self._limits.items()}
        return OptimizationProblem(
            tuple(filter(None, (form.build_objective(run) for form in self._goal_forms))),
            {name: value for name, x in limits.items() if (value := x.get_fixed_value()) is not None},
            {name: bounds for name, x in limits.items() if (bounds := x.get_bounds())},
            tuple(filter(str.strip, self.constraints.toPlainText().splitlines())),
            not self.support_checkbox.isChecked(),
        )

    def _start_search(self) -> None:
        assert self.run is not None and self._state is not None
        self._clear_result()
        try:
            problem = self._build_problem(self.run, self._state.column_names)
        except UserError as error:
            self._on_result(error)
            return
        self._request = problem, self.run.effective_experiment.settings
        self.context.jobs.start_job(
            "Finding the best inputs", _search_inputs(self.run, problem), self._on_result, JobKind.BEST_INPUTS
        )

    def _on_result(self, result: OptimizationResult | UserError) -> None:
        self.result = result
        self.emit_changed()

    def _clear_result(self) -> None:
        self._request = self.result = None
        self.context.jobs.cancel_job(JobKind.BEST_INPUTS)

    def _discard_result(self) -> None:
        """Remove solutions that no longer answer the question in the forms."""
        if self._request or self.result:
            self._clear_result()
            self.emit_changed()

    def _get_solution(self, index: int) -> Table:
        assert isinstance(self.result, OptimizationResult)
        return self.result.predictions.input_table.take(slice(index, index + 1))

    def _open_solution(self, index: int) -> None:
        self.row_opened.emit(self._get_solution(index))

    def _save_solution(self, index: int) -> None:
        ask_to_save_scenario(self, self._get_solution(index))


def _search_inputs(
    run: Run, problem: OptimizationProblem
) -> ProgressGenerator[OptimizationResult | UserError]:
    try:
        return (yield from find_best_inputs(run, problem))
    except UserError as error:
        return error
