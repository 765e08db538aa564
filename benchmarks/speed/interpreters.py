"""python -m benchmarks.speed.interpreters: training time with each interpreter, relative to MSE."""

import time

from neurosim import api
from neurosim.core.files import get_resource_path
from neurosim.core.progress import run_to_completion
from neurosim.engine.fit_request import Objective
from neurosim.engine.training import train_ensembles
from neurosim.interpreters import INTERPRETERS
from neurosim.model_selection.fitting import TrainingSubset, Trial
from neurosim.project.experiment import Experiment


def _measure_training_seconds(experiment: Experiment, objective: Objective) -> float:
    requests = Trial(
        TrainingSubset(experiment, lambda: experiment.dataset.usable_rows, experiment.labels), experiment
    ).build_requests()
    times = []
    for _ in range(3):
        start = time.process_time()
        run_to_completion(train_ensembles(requests, objective, experiment.training_config))
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    digits = api.read(get_resource_path("resources", "samples", "digits.csv"))
    print("CPU time over that of MSE with the same outputs, on digits")
    for preset, epochs in (("recommended", 10), ("classic", 30)):
        for key in INTERPRETERS:
            line = f"{preset:12}{key:10}"
            for measure in (None, "reliability"):
                experiment = api.prepare(
                    digits, preset=preset, interpreter=key, measure=measure, epochs=epochs
                ).experiment
                ratio = _measure_training_seconds(
                    experiment, experiment.build_objective(experiment.build_interpreter())
                ) / _measure_training_seconds(experiment, Objective())
                line += f"{experiment.measure:>14} {ratio:.2f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
