"""Accumulated local effects against models whose effects are known."""

import json
from dataclasses import replace

import numpy as np
import pytest

import neurosim
from neurosim import cli
from neurosim.analysis.accumulated_effects import accumulate_local_effects, compute_grid, find_grid_positions
from neurosim.core.progress import run_to_completion
from neurosim.data.table import make_column
from neurosim.inspection.effects import InputEffect, compute_effects
from neurosim.presentation.effects import EffectScale, describe_effect

LINEAR_SETTINGS = {"preset": "linear", "test": "none"}


def get_effects_by_input(project, **options):
    return {effect["input"]: effect for effect in neurosim.effects(project, **options)}


@pytest.fixture(scope="module")
def house_project():
    rng = np.random.default_rng(0)
    area, zone = rng.uniform(500, 1500, 3000), rng.choice(["north", "south", "east"], 3000, p=[0.5, 0.2, 0.3])
    rooms, has_pool = np.round(area / 250 + rng.normal(size=3000) / 2), np.arange(3000) % 500 == 0
    price = 52 * area - 3000 * rooms + 9000 * (zone == "south") + 2000 * (zone == "east") + 20_000 * has_pool
    table = {"area": area, "rooms": rooms, "zone": zone, "pool": has_pool * 1.0, "price": price}
    return neurosim.train(table, "price", inputs=["pool"], **LINEAR_SETTINGS)


def test_sentences_state_coefficients_of_correlated_inputs(house_project):
    sentences = {name: effect["sentence"] for name, effect in get_effects_by_input(house_project).items()}
    assert next(iter(sentences)) == "area"
    assert sentences["area"].endswith('every 100 more in "area" raises the predicted "price" by about 5200.')
    assert sentences["rooms"].endswith('every 1 more in "rooms" lowers the predicted "price" by about 3000.')
    assert '"south" instead of "north" raises the predicted "price" by about 9000' in sentences["zone"]
    assert 'raises the predicted "price" by about 20,000' in sentences["pool"]


def test_predictions_far_from_the_data_do_not_affect_the_curve():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 1000)
    correlated, grid = x + rng.uniform(-0.02, 0.02, 1000), compute_grid(x)
    positions = find_grid_positions(x, grid)
    correlated, positions = correlated[~np.isnan(positions)], positions[~np.isnan(positions)]

    def predict_at(rows, points):
        return (grid[points] ** 2 + 100 * (np.abs(grid[points] - correlated[rows]) > 0.2))[:, None]

    effects = accumulate_local_effects(positions, np.ones(len(grid)), predict_at)
    np.testing.assert_allclose(effects[:, 0], grid**2 - np.mean(grid**2), atol=1e-12)


def test_class_effect_equals_difference_of_predicted_probabilities():
    rng = np.random.default_rng(0)
    plan = rng.choice(["basic", "plus"], 400)
    churn = np.where(rng.random(400) < np.where(plan == "plus", 0.6, 0.1), "yes", "no")
    project = neurosim.train({"plan": plan, "churn": churn}, "churn", **LINEAR_SETTINGS)
    (effect,) = neurosim.effects(project)
    expected = neurosim.predict(project, {"plan": effect["values"]}).as_dict()["probability_yes"]
    assert effect["output"] == "yes" and "percentage points" in effect["sentence"]
    np.testing.assert_allclose(np.diff(effect["effects"]), np.diff(expected), atol=1e-3)


def test_date_effect_is_the_trend_without_the_weekday_pattern():
    days = np.arange(1500)
    table = {"day": days.astype("datetime64[D]"), "sales": days * 120 / 365.25 + 200 * (days % 7 == 0)}
    project = neurosim.train(table, "sales", inputs=["day"], forecast=False, **LINEAR_SETTINGS)
    (effect,) = neurosim.effects(project)
    assert effect["sentence"].endswith('each year later in "day" raises the predicted "sales" by about 120.')
    assert (np.diff(effect["effects"]) > 0).all()


def test_formula_inputs_follow_their_source():
    x = np.random.default_rng(0).uniform(-2, 2, 300)
    project = neurosim.train({"x": x, "y": x + x**2}, "y", derive="square = [x] * [x]", **LINEAR_SETTINGS)
    effect = get_effects_by_input(project)["x"]
    grid = np.array(effect["values"])
    np.testing.assert_allclose(np.diff(effect["effects"]), np.diff(grid + grid**2), atol=0.02)


def test_collinear_blank_and_constant_inputs():
    x = np.random.default_rng(0).normal(size=100)
    table = {"x": x, "twice": np.where(x > 1.8, np.nan, 2 * x), "fixed": np.ones(100), "y": x}
    project = neurosim.train(table, "y", inputs=["x", "twice", "fixed"], **LINEAR_SETTINGS)
    effects = run_to_completion(compute_effects(project.get_run())).inputs
    assert all(np.isfinite(effect.values).all() for effect in effects)
    assert get_effects_by_input(project)["x"]["collinear_with"] == "twice"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            [0, 4, 8, 5, 2],
            'from 0 to 2 raises the predicted "price" by about 8; going on to 4 lowers it by about 6.',
        ),
        (
            [0, 0, 0, -9, -10],
            'from 0 to 4 lowers the predicted "price" by about 10, most of it between 2 and 3.',
        ),
        ([0, 0, 0, 0, 0], '"x" does not change the predicted "price".'),
    ],
)
def test_sentence_follows_the_shape_of_the_curve(house_project, values, expected):
    effect = InputEffect(make_column("x", np.arange(5.0)), np.array(values, float)[:, None], np.ones(5))
    scale = EffectScale(house_project.get_run().model, 0)
    assert describe_effect(effect, scale).endswith(expected)
    assert describe_effect(replace(effect, values=effect.values + 7), scale).endswith(expected)


def test_command_prints_effects_and_rejects_unknown_names(house_project, tmp_path, capsys):
    neurosim.save(house_project, path := str(tmp_path / "project.h5"))
    assert cli.main(["effects", path, "--input", "zone", "--json"]) == 0
    (effect,) = json.loads(capsys.readouterr().out)["effects"]
    assert sorted(effect["values"]) == ["east", "north", "south"] and sum(effect["row_counts"]) == 3000
    for flags, message in ((["--input", "price"], "has no input"), (["--target", "x"], "no target")):
        assert cli.main(["effects", path, *flags]) == 2 and message in capsys.readouterr().err
