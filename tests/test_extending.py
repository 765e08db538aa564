"""One registry entry is enough to add an activation, a loss, an interpreter or an export format.

Other modules read the registries at import time, so the entries are registered in a subprocess.
"""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest


def test_registered_extensions_work_end_to_end(tmp_path):
    script = "import sys, tests.test_extending as t; t.verify_extensions(t.Path(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, cwd=Path(__file__).parents[1])


def register_activation():
    from neurosim.engine.activations import ACTIVATIONS, Activation

    def formula(math, s):
        return s / math.sqrt(1 + s * s)

    ACTIVATIONS["root"] = Activation("Root", formula, lambda s: (1 + s * s) ** -1.5, (0, 1), (0,), 1, (-1, 1))


def register_loss():
    from neurosim.engine.losses import LOSSES, Loss

    class Fourth(Loss):
        label = "Mean fourth power"
        gradient_scale = 4.0

        def compute_losses(self, outputs, targets):
            return (super().compute_gradient(outputs, targets) ** 4).sum(axis=1)

        def compute_gradient(self, outputs, targets):
            return super().compute_gradient(outputs, targets) ** 3

    LOSSES["fourth"] = Fourth


def register_interpreter():
    from neurosim.interpreters import INTERPRETERS
    from neurosim.interpreters.sign import Sign

    class Ladder(Sign):
        """The first negative output selects the class, so the condition count differs between classes."""

        label = "Ladder"
        skips_zero_targets = True

        def _build_code_matrix(self):
            return np.tri(self.class_count, self.class_count - 1, -1) - np.eye(
                self.class_count, self.class_count - 1
            )

        def get_conditions(self, class_index):
            return super().get_conditions(class_index)[: class_index + 1]

    INTERPRETERS["ladder"] = Ladder


def register_export_format():
    from neurosim.core.progress import Progress
    from neurosim.exports.formats import EXPORT_FORMATS, ExportFormat

    def write_titles(graph, temporary_path):
        yield Progress("Writing")
        temporary_path.write_text("\n".join(node.title for node in graph.nodes), encoding="utf-8")

    sys.modules["neurosim.exports.models.titles"] = SimpleNamespace(write_file=write_titles)
    EXPORT_FORMATS[".txt"] = ExportFormat("List of steps", "The title of each step.", "models.titles")


def verify_extensions(directory):
    for register in (register_activation, register_loss, register_interpreter, register_export_format):
        register()
    import neurosim
    from neurosim.cli import main
    from neurosim.core.files import get_resource_path
    from neurosim.model_selection.evaluation import evaluate_run
    from neurosim.presentation.metric_tables import build_error_measure_table
    from tests.engine.test_gradients import test_gradient_matches_finite_differences as check_gradient

    for measure in ("kl", "fourth"):
        check_gradient(measure, "root")

    iris, project_path = get_resource_path("resources", "samples", "iris.csv"), directory / "project.h5"
    flags = "--activation root --measure fourth --interpreter ladder"
    flags += " --hidden 5 --members 2 --optimizer lbfgs --epochs 60 --test holdout"
    assert main(["train", str(iris), "--out", str(project_path), *flags.split()]) == 0
    project = neurosim.analyze(neurosim.load(project_path))
    run = project.get_run()
    assert evaluate_run(run).error.value < 0.2
    assert "Mean fourth power" in build_error_measure_table(evaluate_run(run))["Measure"].labels
    assert 0 < run.lipschitz.network.lower_bound <= run.lipschitz.network.upper_bound
    assert np.median(run.lipschitz.radii.values) > 0
    assert neurosim.importance(project).error_increases.max() > 0.1

    for suffix in (".py", ".xlsx", ".txt"):
        neurosim.export(project, directory / f"model{suffix}")
    assert "Hidden layer 1: Root" in (directory / "model.txt").read_text(encoding="utf-8")
    exported_predict = runpy.run_path(str(directory / "model.py"))["predict_details"]
    expected = neurosim.predict(project, iris).as_dict()
    actual = [
        exported_predict(dict(zip(expected, cells, strict=True)))
        for cells in zip(*expected.values(), strict=True)
    ]
    assert [prediction["confidence"] for prediction in actual] == pytest.approx(
        expected["confidence"], abs=1e-5
    )
    assert [prediction["predicted_species"] for prediction in actual] == expected["predicted_species"]
