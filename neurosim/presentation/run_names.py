"""The name of each run: its title, or else what changed since the most similar earlier run."""

from collections.abc import Sequence

from neurosim.project.changes import describe_dataset_changes, find_live_setting_changes
from neurosim.project.experiment import Experiment
from neurosim.project.run import Run
from neurosim.settings.settings import PRESETS, Settings
from neurosim.settings.spec import get_setting_specs

_MAX_NAMED_CHANGE_COUNT = 3
_MAX_PARENT_DISTANCE = 20


def name_runs(runs: Sequence[Run]) -> dict[int, str]:
    """Return the name of each of `runs`, which are in order of creation, by run number."""
    return {
        run.number: run.title or _describe_run(run, runs[max(0, index - _MAX_PARENT_DISTANCE) : index])
        for index, run in enumerate(runs)
    }


def list_changed_settings(old: Experiment, new: Experiment) -> list[str]:
    """Return the names of the settings whose change from `old` to `new` requires retraining."""
    live_changes = find_live_setting_changes(old, new)
    return [
        name
        for name in get_setting_specs(Settings)
        if getattr(old.settings, name) != getattr(new.settings, name) and name not in live_changes
    ]


def _describe_run(run: Run, earlier_runs: Sequence[Run]) -> str:
    experiment = run.requested_experiment
    if not earlier_runs:
        return (
            _join_changes(_list_changes(experiment.with_settings(Settings()), experiment))
            or "Default settings"
        )

    def count_changes(earlier_run: Run) -> int:
        earlier = earlier_run.requested_experiment
        return len(list_changed_settings(earlier, experiment)) + (earlier.dataset is not experiment.dataset)

    parent = min(reversed(earlier_runs), key=count_changes)
    if not (changes := _list_changes(parent.requested_experiment, experiment)):
        return f"Same as run {parent.number}"
    text = _join_changes(changes)
    return text if parent is earlier_runs[-1] else f"{text} (from run {parent.number})"


def _list_changes(old: Experiment, new: Experiment) -> list[str]:
    changes = [message.removesuffix(".") for message in describe_dataset_changes(old.dataset, new.dataset)]
    for preset in PRESETS.values():
        if preset.matches(new.settings) and not preset.matches(old.settings):
            with_preset = old.with_settings(preset.apply_to(old.settings))
            # A preset stands for its settings only where that is shorter than listing them.
            if len(list_changed_settings(with_preset, new)) + 1 < len(list_changed_settings(old, new)):
                old = with_preset
                changes.append(f"{preset.label} preset")
    specs = get_setting_specs(Settings)
    return changes + [
        f"{specs[name].label} {specs[name].format_value(getattr(new.settings, name))}"
        for name in list_changed_settings(old, new)
    ]


def _join_changes(changes: list[str]) -> str:
    omitted_count = len(changes) - _MAX_NAMED_CHANGE_COUNT
    return "; ".join(
        [*changes[:_MAX_NAMED_CHANGE_COUNT], *([f"{omitted_count} more"] if omitted_count > 0 else [])]
    )
