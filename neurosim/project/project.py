"""The immutable project: the current experiment and all runs. Each edit returns a new `Project`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from neurosim.analysis.metrics import COST
from neurosim.core.errors import UserError
from neurosim.core.formatting import quote_text
from neurosim.data.dataset import Dataset, Role
from neurosim.data.roles import with_roles_assigned
from neurosim.project.changes import describe_changes, find_live_setting_changes
from neurosim.project.decision_rule import DECISION_SETTINGS
from neurosim.project.experiment import Experiment
from neurosim.project.lessons import Lesson, find_lesson
from neurosim.project.run import Run
from neurosim.project.scenario import MAX_SCENARIO_COUNT, Scenario
from neurosim.project.validation import get_unsupported_choice_reason
from neurosim.settings.report import ReportOptions
from neurosim.settings.search import SearchConfig, SearchResult
from neurosim.settings.settings import Settings
from neurosim.settings.spec import get_setting_specs

_MAX_TITLE_LENGTH = 100


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    """A search result with its best and simplest runs, which are None if it was stopped before them."""

    requested_experiment: Experiment
    search_result: SearchResult
    best: Run | None = None
    simplest: Run | None = None


@dataclass(frozen=True, eq=False)
class Project:
    experiment: Experiment
    runs: tuple[Run, ...] = ()
    current_number: int | None = None
    # Run numbers are never reused, so that an exported "Run 3" stays unambiguous.
    next_number: int = 1
    search: SearchConfig = SearchConfig()  # noqa: RUF009
    last_search: SearchOutcome | None = None
    notes: str = ""
    report: ReportOptions = ReportOptions()  # noqa: RUF009
    scenarios: tuple[Scenario, ...] = ()
    # The `Lesson.key` of a project of the course, otherwise "".
    lesson_key: str = ""

    @property
    def lesson(self) -> Lesson | None:
        return find_lesson(self.lesson_key)

    @property
    def dataset(self) -> Dataset:
        return self.experiment.dataset

    @property
    def settings(self) -> Settings:
        return self.experiment.settings

    @property
    def current_run(self) -> Run | None:
        return next((run for run in self.runs if run.number == self.current_number), None)

    def get_run(self, number: int | None = None) -> Run:
        """Return the run with this `number`, or the current run if `number` is None."""
        for run in self.runs:
            if run.number == (self.current_number if number is None else number):
                return run
        if number is None:
            raise UserError("This project has no trained network yet. Train one first.")
        raise UserError(f"This project has no run {number}.")

    def list_changes(self) -> tuple[str, ...]:
        """Return one message per difference between the current experiment and the current run's."""
        return (
            describe_changes(self.current_run.requested_experiment, self.experiment)
            if self.current_run
            else ()
        )

    def with_dataset(self, dataset: Dataset) -> Project:
        """Replace the dataset, and reset the settings that are invalid for `dataset`."""
        settings = self.settings
        resets = {
            name: spec.restrict_to_table(getattr(settings, name), dataset.table)
            for name, spec in get_setting_specs(Settings).items()
        }
        # Once restored as an input, a column that is left out again is no longer a candidate in the folds.
        resets["deselected_inputs"] = tuple(
            name for name in resets["deselected_inputs"] if dataset.get_role(name) is Role.IGNORED
        )
        if [x.name for x in dataset.targets] != [
            x.name for x in self.dataset.targets
        ] or dataset.task is not self.dataset.task:
            resets |= {name: getattr(Settings, name) for name in DECISION_SETTINGS}
        if dataset.task is not self.dataset.task:
            resets |= _get_task_dependent_defaults() | {
                name: spec.default
                for name, spec in get_setting_specs(Settings).items()
                if spec.resets_if_unsupported
            }
        return replace(
            self, experiment=replace(self.experiment, dataset=dataset, settings=replace(settings, **resets))
        )

    def with_settings(self, **changes: Any) -> Project:
        """Apply `changes` and reset dependent settings. Live settings also update the current run."""
        settings = replace(self.settings, **changes)
        if settings.interpreter != self.settings.interpreter:
            settings = replace(settings, **_get_task_dependent_defaults() | changes)
        for name, spec in get_setting_specs(Settings).items():
            if spec.resets_if_unsupported and name not in changes:
                experiment = self.experiment.with_settings(settings)
                if get_unsupported_choice_reason(experiment, name, getattr(settings, name)):
                    settings = replace(settings, **{name: spec.default})
        project = replace(self, experiment=self.experiment.with_settings(settings))
        specs = get_setting_specs(Settings)
        shared_changes = {name: getattr(settings, name) for name in changes if specs[name].is_shared_by_runs}

        def update_run(run: Run) -> Run:
            if run is not self.current_run:
                return _with_live_changes(run, shared_changes)
            return _with_live_changes(
                run, find_live_setting_changes(run.requested_experiment, project.experiment)
            )

        return replace(project, runs=tuple(map(update_run, self.runs)))

    def with_deselected_inputs(self, names: Sequence[str]) -> Project:
        """Leave out the inputs in `names`, which were chosen on test rows. Each test fold chooses again."""
        columns = [self.dataset.table[name] for name in names]
        if not_inputs := [column.name for column in columns if column not in self.experiment.inputs]:
            raise UserError(f'"{not_inputs[0]}" is not an input, so it cannot be deselected.')
        deselected = dict.fromkeys(column.name for column in (*self.experiment.deselected_inputs, *columns))
        dataset = with_roles_assigned(self.dataset, dict.fromkeys(columns, Role.IGNORED))
        return self.with_dataset(dataset).with_settings(deselected_inputs=tuple(deselected))

    def with_run(self, run: Run) -> Project:
        """Append `run` with the next number and make it current. The experiment is unchanged."""
        number = self.next_number
        runs = (*self.runs, replace(run, number=number))
        return replace(self, runs=runs, current_number=number, next_number=number + 1)

    def with_updated_run(self, run: Run) -> Project:
        return replace(self, runs=tuple(run if old.number == run.number else old for old in self.runs))

    def with_run_title(self, number: int | None, title: str) -> Project:
        """Rename run `number`. An empty `title` restores the name that says what changed."""
        title = " ".join(title.split())
        if len(title) > _MAX_TITLE_LENGTH:
            raise UserError(
                f"A run's name can have up to {_MAX_TITLE_LENGTH} characters, not {len(title):,}."
            )
        return self.with_updated_run(replace(self.get_run(number), title=title))

    def without_run(self, number: int) -> Project:
        runs = tuple(run for run in self.runs if run.number != number)
        latest = runs[-1].number if runs else None
        return replace(
            self, runs=runs, current_number=latest if self.current_number == number else self.current_number
        )

    def get_scenario(self, name: str) -> Scenario:
        for scenario in self.scenarios:
            if scenario.name == name:
                return scenario
        raise UserError(f"This project has no scenario {quote_text(name)}.")

    def with_scenario(self, scenario: Scenario) -> Project:
        """Append `scenario`, whose name must be new."""
        if len(self.scenarios) >= MAX_SCENARIO_COUNT:
            raise UserError(f"A project can have up to {MAX_SCENARIO_COUNT} scenarios. Delete one first.")
        self._check_scenario_name(scenario.name)
        return replace(self, scenarios=(*self.scenarios, scenario))

    def with_scenario_name(self, name: str, new_name: str) -> Project:
        old = self.get_scenario(name)
        self.without_scenario(name)._check_scenario_name(new_name)
        renamed = replace(old, name=new_name)
        return replace(self, scenarios=tuple(renamed if x is old else x for x in self.scenarios))

    def without_scenario(self, name: str) -> Project:
        removed = self.get_scenario(name)
        return replace(self, scenarios=tuple(x for x in self.scenarios if x is not removed))

    def _check_scenario_name(self, name: str) -> None:
        if any(scenario.name == name for scenario in self.scenarios):
            raise UserError(f"There is already a scenario {quote_text(name)}. Choose another name.")

    def with_restored_run(self, number: int | None = None) -> Project:
        """Make run `number` current and restore the experiment that it was trained from."""
        run = self.get_run(number)
        return replace(self, experiment=run.requested_experiment, current_number=run.number)


def _with_live_changes(run: Run, changes: dict[str, Any]) -> Run:
    """Apply those of `changes` that differ from the settings of `run` and that its experiment supports."""
    requested, effective, specs = (
        run.requested_experiment,
        run.effective_experiment,
        get_setting_specs(Settings),
    )
    changes = {
        name: value
        for name, value in changes.items()
        if value != getattr(requested.settings, name)
        and not (specs[name].resets_if_unsupported and get_unsupported_choice_reason(requested, name, value))
    }
    if not changes:
        return run
    new_requested = requested.with_settings(replace(requested.settings, **changes))
    new_effective = (
        new_requested
        if effective is requested
        else effective.with_settings(replace(effective.settings, **changes))
    )
    metric = new_effective.metric
    # Any live setting can change the decisions that the cost metric scores.
    is_importance_valid = (
        run.importance is not None and run.importance.metric is metric and metric is not COST
    )
    return replace(
        run,
        requested_experiment=new_requested,
        effective_experiment=new_effective,
        importance=run.importance if is_importance_valid else None,
    )


def _get_task_dependent_defaults() -> dict[str, Any]:
    return {
        name: spec.default for name, spec in get_setting_specs(Settings).items() if spec.is_task_dependent
    }
