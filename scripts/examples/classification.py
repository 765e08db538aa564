"""The classification lessons: XOR, and an interpreter that makes a hidden layer unnecessary."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

import neurosim
from neurosim.core.progress import run_to_completion
from neurosim.data.editing import build_dataset
from neurosim.model_selection.interpreter_comparison import compare_interpreters
from neurosim.project.project import Project
from scripts.examples.runs import train_runs


def build_xor_project() -> Project:
    a, b = np.tile([[0, 0, 1, 1], [0, 1, 0, 1]], 20)
    noise = np.random.default_rng(0).normal(0, 0.1, (2, len(a)))
    columns = {
        "a": (a + noise[0]).round(2),
        "b": (b + noise[1]).round(2),
        "xor": np.where(a != b, "yes", "no"),
    }
    project = neurosim.prepare(
        build_dataset(columns, "XOR"),
        preset="classic",
        interpreter="sign",
        early_stopping="off",
        test="holdout",
    )
    project = train_runs(
        project.with_settings(epochs=150, learning_rate=0.1, weight_decay=1e-4),
        {"one neuron": {"hidden": ()}, "hidden layer": {"hidden": (2,), "seed": 1}},
    )
    notes = (
        "A neuron divides its inputs by one straight line, and no line separates XOR: run 1 fails. In run 2, "
        "two hidden neurons draw a line each, and the output neuron combines them.\n"
        "Try this: click a hidden neuron to enlarge it, and drag a line to change its weight. Then train "
        "with another Seed: two neurons often stall in a local minimum."
    )
    return replace(project, notes=notes)


def build_interpreters_project() -> Project:
    # Three blades of a pinwheel: each pair is linearly separable, but the three boundaries do not meet in a
    # point.
    rng = np.random.default_rng(0)
    blade = np.arange(300) % 3
    longitudinal, lateral = rng.uniform(-1.3, 3, 300), rng.uniform(0.9, 1.1, 300)
    points = (longitudinal + 1j * lateral) * np.exp(2j * np.pi * blade / 3)
    columns = {
        "x": points.real.round(3),
        "y": points.imag.round(3),
        "blade": np.array(["A", "B", "C"])[blade],
    }
    project = neurosim.prepare(
        build_dataset(columns, "pinwheel"), preset="linear", weight_decay=1e-5, folds=5
    )
    for run in run_to_completion(compare_interpreters(project)):
        project = project.with_run(run)
    notes = (
        "An interpreter reads the outputs as a class. With no hidden layer, only Pairwise, which has an "
        "output for each pair of classes, solves this task. Click each run to see its regions.\n"
        "Try this: on Interpreter, open Not sure and raise the Reliability level ε, the margin by which a "
        "class must win, to 0.99. Fewer rows are then stable at ε."
    )
    return replace(project.with_restored_run(), notes=notes)


EXAMPLES: dict[str, Callable[[], Project]] = {
    "xor": build_xor_project,
    "interpreters": build_interpreters_project,
}
