"""Out-of-fold scoring of the loaded table, ranking and reasons."""

import csv
import re

import numpy as np
import pytest

import neurosim
from neurosim.analysis.deep_lift import compute_contributions
from neurosim.cli import main
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble, Layer


def make_columns(row_count=200):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, row_count))
    kind = rng.choice(["p", "q"], row_count)
    return {"a": a, "b": b, "c": c, "kind": kind, "y": 5 * a - 3 * b + 4 * (kind == "q") + 0.01 * c}


@pytest.mark.parametrize("activation", [name for name, x in ACTIVATIONS.items() if x.formula])
def test_contributions_sum_to_the_difference_from_the_reference(activation):
    rng = np.random.default_rng(0)
    sizes = [(4, 6), (6, 5), (5, 2)]
    ensemble = Ensemble(
        tuple(Layer(rng.normal(0, 0.5, (3, *x)), rng.normal(size=(3, x[1])), activation, 1.5) for x in sizes)
    )
    features, reference, directions = rng.normal(size=(20, 4)), rng.normal(size=4), rng.normal(size=(20, 2))
    differences = ensemble.compute_outputs(features) - ensemble.compute_outputs(reference[None])
    contributions = compute_contributions(ensemble, features, reference, directions)
    assert contributions.sum(axis=1) == pytest.approx((differences * directions).sum(axis=1), abs=1e-3)


def test_reasons_of_a_linear_model_are_its_largest_terms():
    columns = make_columns()
    project = neurosim.train(columns, "y", preset="linear", test="none")
    result = neurosim.predict(
        project, {"a": [1], "b": [2.5], "c": [1], "kind": ["q"]}, reasons=True
    ).as_dict()
    reasons = [re.fullmatch(r"(.+) \((.+)\)", result[f"reason_{rank}"][0]).groups() for rank in (1, 2, 3)]
    assert [cell for cell, _ in reasons] == ["b = 2.5", "a = 1", "kind = q"]
    expected = [
        -3 * (2.5 - columns["b"].mean()),
        5 * (1 - columns["a"].mean()),
        4 * (columns["kind"] == "p").mean(),
    ]
    assert [float(amount) for _, amount in reasons] == pytest.approx(expected, abs=0.1)


def test_a_value_at_a_peak_is_a_reason_for_a_high_prediction():
    a = np.linspace(-3, 3, 200)
    project = neurosim.train({"a": a, "y": 9 - a**2}, "y", inputs=["a"], test="none", members=1, bins=0)
    reason = neurosim.predict(project, {"a": [0]}, reasons=True).as_dict()["reason_1"][0]
    assert float(reason.removeprefix("a = 0 (").removesuffix(")")) == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("test", ["kfold", "holdout"])
def test_no_row_is_predicted_by_a_model_that_saw_its_target(test):
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=60) for index in range(25)} | {"y": rng.normal(size=60)}
    columns["y"][7] = np.nan
    project = neurosim.train(columns, "y", preset="linear", test=test)
    result = neurosim.predict(project, out_of_fold=True).as_dict()
    assert result["prediction_source"] == ["out-of-fold"] * 7 + ["final model"] + ["out-of-fold"] * 52
    stored = project.get_run().out_of_fold
    assert np.array(result["predicted_y"])[stored.rows].tolist() == stored.predictions[:, 0].tolist()
    # The target is noise, so only a model that saw a row can beat the mean.
    assert np.nanmean(np.square(result["predicted_y"] - columns["y"])) > 0.97 * np.nanvar(columns["y"])


def test_the_command_writes_a_ranked_list_with_reasons(tmp_path):
    columns = make_columns()
    columns["y"] = np.where(columns["y"] > 5, "yes", "no")
    path, out = str(tmp_path / "project.h5"), tmp_path / "ranked.csv"
    neurosim.save(neurosim.train(columns, "y", preset="linear"), path)
    assert main(["predict", path, "--out", str(out)]) == 2
    flags = ["--out-of-fold", "--rank", "descending", "--reasons", "--capacity", "20"]
    assert main(["predict", path, "--out", str(out), *flags]) == 0
    rows = list(csv.DictReader(out.read_text(encoding="utf-8-sig").splitlines()))
    probabilities = [float(row["probability_yes"]) for row in rows]
    assert probabilities == sorted(probabilities, reverse=True)
    assert [row["predicted_y"] for row in rows] == ["yes"] * 20 + ["no"] * 180
    assert [int(row["rank"]) for row in rows] == list(range(1, 201))
    assert all(float(row["a"]) == columns["a"][int(row["row"]) - 1] for row in rows)
    assert rows[0]["reason_1"].endswith('(raises "yes")') and rows[-1]["reason_1"].endswith('(lowers "yes")')


def test_ranking_keeps_the_source_text_of_a_large_file(tmp_path):
    project = neurosim.train(make_columns(), "y", preset="linear", test="holdout")
    lines = [f"{index:07},{-index / 1e5:.6f},0.50,0,p" for index in range(60_000)]
    (tmp_path / "new.csv").write_text("\n".join(["id,a,b,c,kind", *lines]))
    neurosim.predict(project, tmp_path / "new.csv", rank="ascending", out=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith(lines[-1])
