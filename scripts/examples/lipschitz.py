"""The Lipschitz lesson: a noisy wave with one outlier, fitted with and without weight decay."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

import neurosim
from neurosim.data.editing import build_dataset
from neurosim.project.project import Project
from scripts.examples.runs import train_runs


def build_lipschitz_project() -> Project:
    rng = np.random.default_rng(0)
    position, load = rng.uniform(0, 10, 80).round(1), rng.uniform(0, 2, 80).round(2)
    height = (np.sin(position) + 0.5 * load + rng.normal(0, 0.1, 80)).round(2)
    height[39] += 2
    dataset = build_dataset({"position": position, "load": load, "height": height}, "noisy wave")
    project = neurosim.prepare(
        dataset, "height", preset="classic", hidden=12, early_stopping="off", epochs=1500
    )
    project = train_runs(
        project.with_settings(validation_share=0.25, folds=3, learning_rate=0.05),
        {"no weight decay": {"weight_decay": 0.0}, "weight decay": {"weight_decay": 0.002}},
    )
    for run in project.runs:
        project = neurosim.analyze(project, run.number)
    notes = (
        "To reproduce every row, a network's Lipschitz constant must reach the sample constant. Here a "
        "typing mistake in row 40 sets that constant. Run 2 stays far below it, and tests better.\n"
        "Try this: set Weight limit to 0.5, and read the answer below. Then leave out row 40."
    )
    return replace(project, notes=notes)


EXAMPLES: dict[str, Callable[[], Project]] = {"lipschitz": build_lipschitz_project}
