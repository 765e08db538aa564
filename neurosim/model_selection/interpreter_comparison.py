"""Cross-validation of every interpreter on the same folds."""

from dataclasses import replace

from neurosim.core.progress import Progress, ProgressGenerator, StopRequested, map_progress, scale_progress
from neurosim.interpreters import INTERPRETERS
from neurosim.model_selection.cross_validation import train_and_test
from neurosim.project.changes import describe_changes
from neurosim.project.project import Project
from neurosim.project.run import Run
from neurosim.project.validation import get_unsupported_choice_reason


def find_runs_by_interpreter(project: Project) -> dict[str, Run | str]:
    """Map each interpreter key to its latest complete run with the project's other settings.

    An unsupported interpreter maps to the reason. One that has no such run is omitted.
    """
    runs_by_key: dict[str, Run | str] = {}
    for key in INTERPRETERS:
        experiment = project.with_settings(interpreter=key).experiment
        eligible_runs = (
            run
            for run in reversed(project.runs)
            if run.is_complete and not (run.pruning_provenance or run.edit_provenance or run.search_result)
        )
        reason = get_unsupported_choice_reason(experiment, "optimizer", experiment.settings.optimizer)
        if match := reason or next(
            (run for run in eligible_runs if not describe_changes(run.requested_experiment, experiment)), None
        ):
            runs_by_key[key] = match
    return runs_by_key


def compare_interpreters(project: Project) -> ProgressGenerator[list[Run]]:
    """Cross-validate each interpreter that has no run yet, on the same folds.

    On a stop request, return the runs that are complete.
    """
    yield Progress("Preparing", 0.0)
    keys = [key for key in INTERPRETERS if key not in find_runs_by_interpreter(project)]
    runs: list[Run] = []
    for index, key in enumerate(keys):
        label = INTERPRETERS[key].label
        steps = train_and_test(project.with_settings(interpreter=key).experiment, project.runs)
        steps = scale_progress(steps, index / len(keys), (index + 1) / len(keys), f"Testing {label}")
        try:
            run = yield from map_progress(steps, lambda progress: replace(progress, partial=None))
        except StopRequested:
            break
        if not run.is_complete:
            break
        runs.append(replace(run, title=label))
    return runs
