"""The public Python API, which the CLI also uses. See docs/scripting.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from neurosim import operations
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list
from neurosim.core.progress import Progress, run_to_completion
from neurosim.data import editing
from neurosim.data.dataset import Dataset, Role, Task
from neurosim.data.preparation import build_source_reference
from neurosim.data.reading import ReadOptions, read_file
from neurosim.data.step_editing import with_requested_steps
from neurosim.data.updating import TableUpdate, build_update_reference, select_update_options
from neurosim.inference import prediction
from neurosim.inference.monitoring import RunCheck
from neurosim.inference.prediction import Predictions
from neurosim.inference.ranking import RankOrder
from neurosim.inspection import scenarios
from neurosim.inspection.best_inputs.problem import (
    DEFAULT_SOLUTION_COUNT,
    CellValue,
    OptimizationProblem,
    parse_objectives,
)
from neurosim.presentation.summary import summarize_comparison, summarize_run
from neurosim.presentation.updates import summarize_update
from neurosim.project.decision_rule import DECISION_SETTINGS, parse_decision_settings
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project
from neurosim.project.results.inspection import PermutationImportance
from neurosim.project.validation import get_unsupported_choice_reason
from neurosim.settings.costs import CostSource
from neurosim.settings.pruning import PruningConfig
from neurosim.settings.search import SearchConfig
from neurosim.settings.settings import PRESETS, Settings
from neurosim.settings.spec import get_setting_specs

FilePath = str | PathLike[str]
# A file path, a `Dataset` returned by `read`, or columns by name, such as a dict of lists or a pandas
# DataFrame.
Data = FilePath | Dataset | Mapping[str, Any]
ProgressCallback = Callable[[Progress], None] | None
# Giving one of these settings turns forecasting on.
_FORECAST_SETTINGS = ("lags", "horizon", "series_column", "known_input", "aggregate", "period", "absent")


def read(
    data: Data, *, like: Dataset | None = None, watch: ProgressCallback = None, **options: Any
) -> Dataset:
    """Read a table. `options` are fields of `ReadOptions`, such as `encoding` and `sheet`."""
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | PathLike):
        if unknown := [name for name in options if name not in ReadOptions.__dataclass_fields__]:
            raise UserError(f"There is no reading option called {format_list(unknown)}.")
        return run_to_completion(read_file(Path(data), ReadOptions(**options), like), watch)
    if not hasattr(data, "items"):
        raise UserError("Give a file's path, or columns by name, such as a dict of lists or a DataFrame.")
    return editing.build_dataset(data, reference_dataset=like)


def prepare(
    data: Data | Project,
    target: str | Sequence[str] | None = None,
    *,
    task: str | None = None,
    inputs: Sequence[str] = (),
    ignore: Sequence[str] = (),
    derive: str | Sequence[str] | Mapping[str, str] = (),
    merge: Mapping[str, Mapping[str, str]] | None = None,
    order: Mapping[str, Sequence[str]] | None = None,
    where: str | Sequence[str] = (),
    deselect: Sequence[str] = (),
    preset: str | None = None,
    test_file: Data | None = None,
    **settings: Any,
) -> Project:
    """Return an untrained project. `settings` are fields of `Settings` and `SearchConfig`."""
    project = data if isinstance(data, Project) else Project(Experiment(read(data)))
    dataset = with_requested_steps(project.dataset, derive, merge or {}, order or {}, where)
    project = project.with_dataset(_with_roles(dataset, target, task, inputs, ignore))
    if len(deselect):
        project = project.with_deselected_inputs(_normalize_column_names(deselect))
    if unknown := [
        name for name in settings if name not in get_setting_specs(Settings) | get_setting_specs(SearchConfig)
    ]:
        raise UserError(f"There is no setting called {format_list(unknown)}.")
    if preset is not None and preset not in PRESETS:
        raise UserError(f'There is no preset "{preset}". The presets are {format_list(list(PRESETS))}.')
    implied_settings: dict[str, Any] = dict(PRESETS[preset].changes) if preset else {}
    if settings.get("learning_rate") is not None and project.settings.optimizer == "muon":
        implied_settings.setdefault("optimizer", "adam")
    if "seed" in settings:
        implied_settings["split_seed"] = settings["seed"]
    if any(settings.get(name) is not None for name in _FORECAST_SETTINGS):
        implied_settings["forecast"] = True
    if test_file is not None:
        implied_settings["test"] = "file"
        project = replace(
            project,
            experiment=replace(
                project.experiment,
                test_table=read(test_file, like=build_source_reference(project.dataset)).table,
            ),
        )
    if settings.get("breakdown_column"):
        project.dataset.get_role(settings["breakdown_column"])  # raises UserError if there is no such column
    search = {name: settings.pop(name) for name in get_setting_specs(SearchConfig) if name in settings}
    return replace(
        project.with_settings(**parse_decision_settings(project.experiment, implied_settings | settings)),
        search=replace(project.search, **search),
    )


def _with_roles(
    dataset: Dataset,
    target: str | Sequence[str] | None,
    task: str | None,
    inputs: Sequence[str],
    ignore: Sequence[str],
) -> Dataset:
    if task not in (None, *Task):
        raise UserError(f'The task must be "classes" or "numbers", not "{task}".')
    if target is not None:
        dataset = editing.with_targets(dataset, _normalize_column_names(target))
    if task is not None:
        dataset = editing.with_task(dataset, Task(task))
    for names, role in ((inputs, Role.INPUT), (ignore, Role.IGNORED)):
        dataset = editing.with_roles(dataset, _normalize_column_names(names), role) if len(names) else dataset
    return dataset


def _normalize_column_names(names: str | Sequence[str]) -> list[str]:
    """Convert one name or a sequence to a list of strings. DataFrame column names may be integers."""
    return [str(names)] if isinstance(names, str | int) else list(map(str, names))


def train(
    data: Data | Project,
    target: str | Sequence[str] | None = None,
    *,
    watch: ProgressCallback = None,
    **options: Any,
) -> Project:
    """Train and test, and return the project with the new run current. Accepts `prepare`'s options."""
    project = prepare(data, target, **options)
    return project.with_run(run_to_completion(operations.train_project(project), watch))


def tune(
    data: Data | Project,
    target: str | Sequence[str] | None = None,
    *,
    watch: ProgressCallback = None,
    **options: Any,
) -> Project:
    """Run a hyperparameter search, and return the project with the best candidate as its current run."""
    project = prepare(data, target, **options)
    outcome = run_to_completion(operations.tune_project(project), watch)
    assert outcome.best is not None
    return replace(project, last_search=outcome).with_run(outcome.best).with_restored_run()


def update(
    project: Project,
    data: Data | None = None,
    *,
    append: bool = False,
    train: bool = True,
    watch: ProgressCallback = None,
    **options: Any,
) -> Project:
    """Replace the table by `data`, or `append` it, and train a new run. `options` are those of `read`.

    Without `data`, the source file is read again. Roles, steps, settings and earlier runs are kept.
    """
    project = project.with_dataset(_update_table(project, data, append, watch, options)[0].dataset)
    return project.with_run(run_to_completion(operations.train_project(project), watch)) if train else project


def check_update(
    project: Project,
    data: Data | None = None,
    *,
    append: bool = False,
    watch: ProgressCallback = None,
    **options: Any,
) -> dict[str, Any]:
    """Return what `update` would change, the current run's error on the new rows and the shifted inputs."""
    return summarize_update(*_update_table(project, data, append, watch, options))


def _update_table(
    project: Project, data: Data | None, append: bool, watch: ProgressCallback, options: dict[str, Any]
) -> tuple[TableUpdate, RunCheck | None]:
    reference = build_update_reference(project.dataset)
    if data is None and (append or not reference.source):
        raise UserError("Give the new rows as data. Only a table that was read from a file can be reloaded.")
    data = reference.source if data is None else data
    if isinstance(data, str | PathLike):
        options = vars(select_update_options(reference, Path(data))) | options
    if isinstance(data, Dataset):
        # Its types were inferred without the project's, so its columns are parsed again.
        parsed = editing.build_dataset(
            dict(zip(data.table.names, data.table.columns, strict=True)), "", reference
        )
        incoming = replace(data, table=parsed.table, roles=parsed.roles)
    else:
        incoming = read(data, like=reference, watch=watch, **options)
    return run_to_completion(operations.update_table(project, incoming, append), watch)


def results(project: Project, run: int | None = None) -> dict[str, Any]:
    """Return a run's errors, baselines and diagnostics as a JSON-compatible dict."""
    return summarize_run(project.get_run(run))


def compare(
    project: Project, runs: Sequence[int] | None = None, *, score: str | None = None
) -> dict[str, Any]:
    """Compare `runs`, by default all, by `score`. Return the verdict and each run's name and score."""
    experiment = project.get_run().effective_experiment
    if score is not None:
        experiment = experiment.with_settings(replace(experiment.settings, score=score))
        if reason := get_unsupported_choice_reason(experiment, "score", score):
            raise UserError(reason)
    compared_runs = [project.get_run(number) for number in dict.fromkeys(runs)] if runs else project.runs
    return summarize_comparison(project, compared_runs, experiment.metric)


def rename(project: Project, name: str, *, run: int | None = None) -> Project:
    """Return the project with a run renamed. An empty `name` restores the one that says what changed."""
    return project.with_run_title(run, name)


def analyze(
    project: Project, run: int | None = None, *, all_rows: bool = False, watch: ProgressCallback = None
) -> Project:
    """Return the project with a run's Lipschitz analysis, which `results` then includes."""
    from neurosim.lipschitz.analysis import analyze_run

    selected_run = project.get_run(run)
    return project.with_updated_run(
        replace(selected_run, lipschitz=run_to_completion(analyze_run(selected_run, all_rows), watch))
    )


def decide(project: Project, *, run: int | None = None, **rule: Any) -> Project:
    """Return the project with a run made current and its decision rule changed, without retraining.

    `rule` holds settings that `DECISION_SETTINGS` names, such as `costs` and `capacity`.
    """
    if unknown := [name for name in rule if name not in DECISION_SETTINGS]:
        raise UserError(f"A decision rule has no setting called {format_list(unknown)}.")
    project = project.with_restored_run(run)
    return project.with_settings(**parse_decision_settings(project.experiment, rule)) if rule else project


def predict(
    project: Project,
    data: Data | None = None,
    *,
    out: FilePath | None = None,
    mapping: Mapping[str, str] | None = None,
    out_of_fold: bool = False,
    reasons: bool = False,
    rank: str | None = None,
    costs: CostSource | None = None,
    positive_class: str | None = None,
    decision_threshold: float | None = None,
    capacity: int | None = None,
    run: int | None = None,
    watch: ProgressCallback = None,
) -> Predictions:
    """Predict the rows of `data`, and write the result to `out` (.csv or .xlsx) unless it is None.

    `costs`, `decision_threshold` or `capacity` replaces the run's decision rule for this call.
    `capacity` counts rows of `data`. `out_of_fold` scores the run's own table instead of `data`.
    """
    if (data is None) != out_of_fold:
        raise UserError(
            "Give either the rows to predict, or out_of_fold (--out-of-fold) for the project's table."
        )
    if rank not in (None, *RankOrder):
        raise UserError(f'rank must be "descending" or "ascending", not "{rank}".')
    rule = {
        "costs": costs,
        "positive_class": positive_class,
        "decision_threshold": decision_threshold,
        "capacity": capacity,
    }
    project = decide(project, run=run, **{name: value for name, value in rule.items() if value is not None})
    reference = prediction.build_reference_dataset(project.get_run(), mapping or {})
    dataset = None if data is None else read(data, like=reference, watch=watch)
    if capacity is not None:
        threshold = operations.find_capacity_threshold(project.get_run(), dataset, mapping, capacity)
        project = decide(project, decision_threshold=run_to_completion(threshold, watch))
    operation = operations.predict_table(
        project.get_run(), dataset, mapping, has_reasons=reasons, order=RankOrder(rank) if rank else None
    )
    return _write_predictions(run_to_completion(operation, watch), out, watch)


def optimize(
    project: Project,
    goal: CellValue | Mapping[str, CellValue] = "maximize",
    *,
    target: str | None = None,
    weights: Mapping[str, float] | None = None,
    fix: Mapping[str, CellValue] | None = None,
    bounds: Mapping[str, tuple[CellValue | None, CellValue | None]] | None = None,
    constraints: str | Sequence[str] = (),
    extrapolate: bool = False,
    solutions: int = DEFAULT_SOLUTION_COUNT,
    out: FilePath | None = None,
    run: int | None = None,
    watch: ProgressCallback = None,
) -> Predictions:
    """Return distinct rows of inputs with their predictions, best first.

    `goal` is "maximize", "minimize" or a value to match, for the target column or class label `target`.
    To trade off several, it maps each of their names to a goal, and `weights` maps them to weights.
    """
    from neurosim.inspection.best_inputs.search import find_best_inputs
    from neurosim.presentation.best_inputs import OPTIMIZATION_CAVEAT, describe_optimization

    selected_run = project.get_run(run)
    problem = OptimizationProblem(
        parse_objectives(selected_run, goal, target, weights or {}),
        fix or {},
        bounds or {},
        (constraints,) if isinstance(constraints, str) else tuple(constraints),
        extrapolate,
        solutions,
    )
    result = run_to_completion(find_best_inputs(selected_run, problem), watch)
    notes = (*describe_optimization(selected_run, problem, result), OPTIMIZATION_CAVEAT)
    return _write_predictions(replace(result.predictions, notes=notes), out, watch)


def add_scenario(
    project: Project, name: str, values: Mapping[str, CellValue] | None = None, *, run: int | None = None
) -> Project:
    """Return the project with a named row of inputs. Inputs that `values` lacks get typical values."""
    return project.with_scenario(scenarios.build_typical_scenario(project.get_run(run), name, values or {}))


def rename_scenario(project: Project, name: str, new_name: str) -> Project:
    """Return the project with the scenario `name` renamed."""
    return project.with_scenario_name(name, new_name)


def delete_scenario(project: Project, name: str) -> Project:
    """Return the project without the scenario `name`."""
    return project.without_scenario(name)


def compare_scenarios(
    project: Project, *, out: FilePath | None = None, run: int | None = None
) -> Predictions:
    """Return one row per scenario, with its name, its inputs and a run's prediction."""
    if not project.scenarios:
        raise UserError("This project has no scenarios. Add one first.")
    predictions = run_to_completion(scenarios.predict_scenarios(project.get_run(run), project.scenarios))
    return _write_predictions(scenarios.with_scenario_names(predictions, project.scenarios), out, None)


def forecast(
    project: Project,
    steps: int,
    *,
    plan: Data | None = None,
    total: bool = False,
    out: FilePath | None = None,
    run: int | None = None,
    watch: ProgressCallback = None,
) -> Predictions:
    """Forecast `steps` values of each series, and write them to `out` unless it is None.

    `plan` holds future values of the known inputs. `total` adds rows for the sum of several series.
    """
    from neurosim.forecasting import forecast_table

    selected_run, plan_table = project.get_run(run), None
    if plan is not None:
        plan_table = read(plan, like=prediction.build_reference_dataset(selected_run, {}), watch=watch).table
    operation = forecast_table.compute_forecast_table(selected_run, steps, plan_table, total)
    return _write_predictions(run_to_completion(operation, watch), out, watch)


def _write_predictions(
    predictions: Predictions, out: FilePath | None, watch: ProgressCallback
) -> Predictions:
    if out is not None:
        from neurosim.exports.tables.writers import write_table

        run_to_completion(write_table(predictions.build_output_table(Path(out)), Path(out)), watch)
    return predictions


def importance(
    project: Project, *, run: int | None = None, watch: ProgressCallback = None
) -> PermutationImportance:
    """Return the permutation importance of each input, measured on test rows."""
    from neurosim.inspection import permutation_importance as explain_importance

    return run_to_completion(explain_importance.compute_permutation_importance(project.get_run(run)), watch)


def effects(
    project: Project,
    inputs: str | Sequence[str] = (),
    *,
    output: str | None = None,
    run: int | None = None,
    watch: ProgressCallback = None,
) -> list[dict[str, Any]]:
    """Return the accumulated local effect of `inputs`, by default all, as JSON-compatible dicts.

    `output` selects one class or target. With two classes it defaults to the positive one.
    """
    from neurosim.inspection.effects import compute_effects
    from neurosim.presentation.effects import summarize_effects

    operation = compute_effects(project.get_run(run), _normalize_column_names(inputs))
    return summarize_effects(run_to_completion(operation, watch), output)


def simplify(
    project: Project,
    *,
    run: int | None = None,
    tolerance: float = PruningConfig.tolerance,
    rounding: str = PruningConfig.rounding,
    watch: ProgressCallback = None,
) -> Project:
    """Prune a run, and return the project with the suggested pruned network, tested, as current run."""
    from neurosim.pruning import workflow as simplifying

    parent = project.get_run(run)
    pruning_result = run_to_completion(
        simplifying.prune_run(parent, PruningConfig(tolerance, rounding)), watch
    )
    pruned_run = run_to_completion(simplifying.build_pruned_run(parent, pruning_result), watch)
    return project.with_updated_run(replace(parent, pruning_result=pruning_result)).with_run(pruned_run)


def formula(project: Project, run: int | None = None) -> str:
    """Return a pruned run as an arithmetic formula of the input columns."""
    from neurosim.pruning import formula as simplify_formula

    selected_run = project.get_run(run)
    if selected_run.pruning_provenance is None:
        raise UserError(f"{selected_run.name} is too large to write out. Simplify it first.")
    return simplify_formula.build_formula(selected_run.model).text


def configure_report(
    project: Project,
    *,
    title: str | None = None,
    notes: str | None = None,
    sections: str | Sequence[str] | None = None,
) -> Project:
    """Return the project with these report options, which `save` keeps. None leaves an option as it is."""
    return replace(project, report=project.report.with_changes(title, notes, sections))


def export(
    project: Project,
    out: FilePath,
    *,
    title: str | None = None,
    notes: str | None = None,
    sections: str | Sequence[str] | None = None,
    run: int | None = None,
    watch: ProgressCallback = None,
) -> tuple[str, ...]:
    """Write a report (.pdf, .docx, .html) or a stand-alone model (.xlsx, .py, .onnx), and return notes on it.

    `title`, `notes` and `sections` override the project's report options.
    """
    from neurosim.exports import formats

    if (title, notes, sections) != (None, None, None) and not formats.get_export_format(Path(out)).is_report:
        raise UserError(f"A title, notes and sections apply to a report, and {Path(out).name} is a model.")
    options = project.report.with_changes(title, notes, sections)
    return run_to_completion(
        formats.export_run(project.get_run(run), Path(out), options, project.scenarios), watch
    ).notes


def save(project: Project, path: FilePath) -> None:
    """Write `project` to the HDF5 file at `path`."""
    from neurosim.storage import save_project

    run_to_completion(save_project(project, Path(path)))


def load(path: FilePath) -> Project:
    """Read the project file at `path`."""
    from neurosim.storage import load_project

    return run_to_completion(load_project(Path(path)))
