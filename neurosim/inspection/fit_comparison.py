"""Response surfaces of several runs over the same inputs."""

from collections.abc import Sequence

from neurosim.core.progress import ProgressGenerator
from neurosim.inspection.response_surface import (
    Resolution,
    ResponseSurface,
    compute_response_surface,
    sample_plotted_rows,
    select_informative_inputs,
)
from neurosim.project.run import Run

_RESOLUTION = Resolution(90, 1e8, 240)


def compute_run_surfaces(runs: Sequence[Run]) -> ProgressGenerator[list[ResponseSurface]]:
    """Return each run's curve over one input or, for classes, its regions over two.

    The list is empty if the runs differ in their targets or share no input.
    """
    first = runs[0].model
    shared_names = set.intersection(*({encoder.name for encoder in run.model.encoder.inputs} for run in runs))
    if not shared_names or any(
        (run.model.target.names, run.model.target.task) != (first.target.names, first.target.task)
        for run in runs
    ):
        return []
    rows = [sample_plotted_rows(run.split.final_rows) for run in runs]
    tables = [run.effective_experiment.dataset.table for run in runs]
    input_count = 2 if runs[0].effective_experiment.is_classification else 1
    x_name, y_name, *_ = (
        *select_informative_inputs(first, tables[0], rows[0], input_count, shared_names),
        *first.target.names,
    )
    surfaces = []
    for run, table, run_rows in zip(runs, tables, rows, strict=True):
        surfaces.append(
            (yield from compute_response_surface(run.model, table, run_rows, x_name, y_name, _RESOLUTION))
        )
    return surfaces
