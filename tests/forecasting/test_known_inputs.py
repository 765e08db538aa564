"""Tests of inputs that are known in advance, and of their planned values."""

import json
from pathlib import Path

import numpy as np
import pytest

import neurosim
from neurosim import UserError
from neurosim.cli import main

SAMPLES = Path(__file__).parents[1] / "samples" / "series"
FAST_SETTINGS = {"forecast": True, "hidden": (4,), "members": 1, "epochs": 3}
DAYS = np.arange("2024-01-01", 204, dtype="datetime64[D]")


@pytest.fixture(scope="module")
def promotion_project():
    return neurosim.train(SAMPLES / "promotion.csv", **FAST_SETTINGS)


def test_planned_promotion_acts_at_the_same_step(promotion_project):
    predicted = neurosim.predict(promotion_project, SAMPLES / "promotion_plan.csv").values[:, 0]
    assert predicted == pytest.approx([100, 180, 100, 180], abs=2)
    planned = neurosim.forecast(promotion_project, 5, plan=SAMPLES / "promotion_plan.csv").as_dict()
    assert planned["predicted_sales"][:4] == pytest.approx(predicted)
    assert planned["warnings"] == [""] * 4 + ["No planned promotion: 0 was assumed."]


def test_unused_planned_values_are_reported(promotion_project):
    plan = {"date": ["2024-10-28", "2025-01-01"], "promotion": [1, 1], "price": [3, 4]}
    predictions = neurosim.forecast(promotion_project, 2, plan=plan)
    assert predictions.values[:, 0] == pytest.approx([100, 180], abs=2)
    assert "1 planned row, such as row 2" in predictions.notes[1] and '"price"' in predictions.notes[2]
    with pytest.raises(UserError, match='Expected: "promotion"'):
        neurosim.forecast(promotion_project, 2, plan={"price": [3, 4]})


def test_past_only_input_says_that_its_planned_values_do_not_act():
    project = neurosim.train(SAMPLES / "promotion.csv", **FAST_SETTINGS, known_input=())
    warnings = neurosim.predict(project, SAMPLES / "promotion_plan.csv").as_dict()["warnings"]
    assert all("promotion is not a known input" in warning for warning in warnings)
    with pytest.raises(UserError, match="--known-input"):
        neurosim.forecast(project, 4, plan=SAMPLES / "promotion_plan.csv")


def test_effects_of_labels_and_numbers_are_recovered_beside_a_season():
    rng = np.random.default_rng(0)
    cost, fair = np.repeat(rng.uniform(8, 12, 34), 6), rng.choice(["", "", "", "spring", "wine"], 204)
    fair[201] = "wine"
    mean = 500 * np.exp(0.3 * (np.arange(204) % 7 > 4) - 0.1 * cost + 0.4 * (fair == "wine"))
    sales = np.append(mean[:200] * np.exp(rng.normal(0, 0.01, 200)), [np.nan] * 4)
    columns = {"date": DAYS, "cost": cost, "fair": fair.tolist(), "sales": sales}
    # The last four rows hold future values, which mark both inputs as known and are the plan.
    project = neurosim.train(columns, "sales", **FAST_SETTINGS)
    effects = project.get_run().series.models[0].effects
    cost_input, fair_input = effects.inputs
    assert effects.is_multiplicative and cost_input.coefficients == pytest.approx([-0.1], abs=0.005)
    by_label = dict(zip(fair_input.labels, fair_input.coefficients, strict=True))
    assert by_label == pytest.approx({"spring": 0, "wine": 0.4}, abs=0.01)
    output = neurosim.forecast(project, 5).as_dict()
    assert output["predicted_sales"][:4] == pytest.approx(mean[200:], rel=0.03)
    assert output["cost"][4] == cost[-1] and not any(output["warnings"][:4])


def test_commands_take_series_known_inputs_and_a_plan(tmp_path, capsys):
    rng = np.random.default_rng(0)
    rows = [
        f"{day},{shop},{flag},{level + gain * flag + rng.normal():.2f}"
        for shop, level, gain in (("a", 50, 20), ("b", 90, -30))
        for day, flag in zip(DAYS[:60], rng.integers(0, 2, 60), strict=True)
    ]
    data, plan, project = tmp_path / "data.csv", tmp_path / "plan.csv", str(tmp_path / "p.h5")
    data.write_text("\n".join(["date,shop,flag,sales", *rows]))
    plan.write_text(f"date,shop,flag\n{DAYS[60]},a,1\n{DAYS[60]},b,0\n{DAYS[61]},a,0\n{DAYS[61]},b,1")
    flags = ["--series-column", "shop", "--known-input", "flag", "--members", "1", "--epochs", "3"]
    assert main(["train", str(data), "--forecast", *flags, "--out", project]) == 0
    capsys.readouterr()
    assert main(["forecast", project, "--steps", "2", "--plan", str(plan), "--total", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["columns"]["predicted_sales"] == pytest.approx([70, 50, 90, 60, 160, 110], abs=1.5)
    assert result["tested_horizon"] == 2 and "up to 2 steps ahead" in result["verdict"]
