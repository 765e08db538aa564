"""A response surface must match the model's predictions for the same inputs."""

import numpy as np
import pytest

from neurosim import api
from neurosim.core.progress import run_to_completion
from neurosim.data.editing import build_dataset
from neurosim.inspection.response_surface import (
    LOW_RESOLUTION,
    compute_response_surface,
    sample_plotted_rows,
    select_informative_inputs,
)

RNG = np.random.default_rng(0)
NOISE, A, B = RNG.uniform(-1, 1, (3, 200))
KIND = RNG.choice(["rare", "common"], 200, p=[0.2, 0.8])


def train_run(target, **settings):
    columns = {"noise": NOISE, "a": A, "b": 10 * B, "kind": KIND, "y": target}
    return api.train(columns, "y", hidden=(6,), members=1, epochs=40, test="none", **settings).get_run()


def compute_surface(run, *axes):
    return run_to_completion(
        compute_response_surface(
            run.model,
            run.effective_experiment.dataset.table,
            sample_plotted_rows(run.split.final_rows),
            *axes,
        )
    )


def predict_at(run, a, b):
    rows = {"noise": np.full(len(a), np.median(NOISE)), "a": a, "b": b, "kind": ["common"] * len(a)}
    return run.model.predict(build_dataset(rows, reference_dataset=run.effective_experiment.dataset).table)


def compute_pixel_centers(axis, pixel_count):
    return axis.low + (axis.high - axis.low) * (np.arange(pixel_count) + 0.5) / pixel_count


def test_curve_fixes_other_inputs_at_typical_values():
    run = train_run(A**2 + B + (KIND == "rare"), offset_column="noise")
    surface = compute_surface(run, "a", "y")
    a = surface.x_axis.build_grid(len(surface.predictions))
    assert surface.fixed_input_count == 3
    assert surface.predictions == pytest.approx(
        predict_at(run, a, np.full(len(a), np.median(10 * B)))[:, 0], abs=1e-5
    )


@pytest.mark.parametrize("interpreter", ["wta", "sign", "order", "pairwise"])
def test_low_resolution_decision_regions_match_predictions(interpreter):
    run = train_run(np.where(A > 0.3, "right", np.where(B > 0, "top", "bottom")), interpreter=interpreter)
    assert select_informative_inputs(
        run.model, run.effective_experiment.dataset.table, run.split.final_rows
    ) == ["a", "b"]
    surface = compute_surface(run, "a", "b", LOW_RESOLUTION)
    a, b = np.meshgrid(
        compute_pixel_centers(surface.x_axis, surface.predictions.shape[1]),
        compute_pixel_centers(surface.y_axis, surface.predictions.shape[0]),
    )
    expected = run.decode_classes(predict_at(run, a.ravel(), b.ravel())).classes
    assert len(set(expected)) >= 3
    assert (surface.predictions.ravel() == expected).mean() > 0.99
