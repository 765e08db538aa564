"""Prediction on new rows: column matching, training types, row order, warnings and intervals."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import neurosim
from neurosim.cli import main
from neurosim.core.formatting import format_percent
from neurosim.core.progress import run_to_completion
from neurosim.inference import row_warnings
from neurosim.inference.conformal import compute_conformal_quantile
from neurosim.inference.prediction import MissingColumnsError
from neurosim.operations import predict_table

FAST_SETTINGS = {"hidden": (6,), "members": 1, "epochs": 40, "folds": 3}
HEADER = "age,ward,dose"
ROWS = ["35,1,0.5", "70,2,0.9", "50,east,0.1"]


@pytest.fixture(scope="module")
def project():
    rng = np.random.default_rng(0)
    age, ward = (
        np.append(rng.uniform(30, 75, 118).round(), [29, 77]),
        rng.choice(["1", "2", "east", "west", "north"], 120),
    )
    outcome = np.where(age + 30 * (ward == "2") > 62, "ill", "well")
    columns = {"age": age, "ward": ward, "dose": rng.random(120).round(2), "outcome": outcome}
    return neurosim.train(columns, **FAST_SETTINGS)


@pytest.fixture
def predict_csv(project, tmp_path):
    def predict_lines(*lines, **options):
        (tmp_path / "new.csv").write_text("\n".join(lines))
        return neurosim.predict(project, tmp_path / "new.csv", **options)

    return predict_lines


def test_columns_are_matched_by_name_and_extras_pass_through(predict_csv):
    reordered = predict_csv("note, DOSE ,Ward,Age", "007,0.5,1,35", "=b,0.9,2,70", ",0.1,east,50")
    np.testing.assert_array_equal(reordered.values, predict_csv(HEADER, *ROWS).values)
    assert reordered.table.names == (
        "note",
        "DOSE",
        "Ward",
        "Age",
        "predicted_outcome",
        "confidence",
        "warnings",
        "probability_ill",
        "probability_well",
    )
    assert reordered.as_dict()["note"] == ["007", "=b", ""]
    assert reordered.as_dict()["predicted_outcome"] == ["well", "ill", "well"]


def test_missing_column_is_reported_and_can_be_mapped(predict_csv):
    with pytest.raises(MissingColumnsError, match='"ward"') as raised:
        predict_csv("age,unit,dose", *ROWS[:2])
    assert raised.value.names == ("ward",)
    mapped = predict_csv("age,unit,dose", *ROWS[:2], mapping={"ward": "unit"})
    np.testing.assert_array_equal(mapped.values, predict_csv(HEADER, *ROWS[:2]).values)
    assert not mapped.has_warning.any()


def test_only_rows_with_a_target_are_scored(predict_csv):
    assert predict_csv(HEADER, *ROWS).notes == ("Run 1 predicted 3 rows.",)
    scored = predict_csv(f"{HEADER},outcome", f"{ROWS[0]},well", f"{ROWS[1]},", f"{ROWS[2]},ill")
    assert all(scored.as_dict()["predicted_outcome"])
    assert "Accuracy is 50% on the 2 rows" in scored.notes[1]


def test_single_row_with_numeric_category_matches_batch_prediction(predict_csv):
    batch = predict_csv(HEADER, *ROWS * 200)
    for index, row in enumerate(ROWS):
        single_row = predict_csv(HEADER, row)
        np.testing.assert_array_equal(single_row.values[0], batch.values[index])
        assert not single_row.has_warning.any()


def test_out_of_distribution_rows_are_predicted_with_warnings(predict_csv):
    output = predict_csv(f"{HEADER},outcome", "630,1,0.5,ill", "35,9,0.5,well", "35,1,,well", "35,1,0.5,gone")
    assert all(output.as_dict()["predicted_outcome"])
    assert output.as_dict()["warnings"] == [
        "age 630 is outside the training range, 29 to 77. Do not rely on this answer.",
        'ward "9" was not seen in training.',
        "dose is blank; a typical value was used.",
        'The class "gone" was not seen in training.',
    ]
    assert "Accuracy is 75% on the 4 rows" in output.notes[1]


def test_excluded_rows_keep_their_index_and_get_a_warning(project, predict_csv, tmp_path):
    expected = predict_csv(HEADER, *ROWS).as_dict()
    data, project_path, out = tmp_path / "uneven.csv", tmp_path / "p.h5", tmp_path / "out.csv"
    data.write_text("\n".join([HEADER, ROWS[0], "1,2,3,4,5", *ROWS[1:]]))
    neurosim.save(project, project_path)
    assert main(["predict", str(project_path), str(data), "--out", str(out), "--uneven-rows", "skip"]) == 0
    rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    skipped = rows.pop(1)
    assert (skipped["predicted_outcome"], skipped["confidence"]) == ("", "") and "left out" in skipped[
        "warnings"
    ]
    assert [float(row["confidence"]) for row in rows] == expected["confidence"]


def test_added_column_names_do_not_collide_with_input_names(predict_csv):
    names = predict_csv(f"{HEADER},Confidence", f"{ROWS[0]},high").table.names
    assert names[3:7] == ("Confidence", "predicted_outcome", "confidence (2)", "warnings")


def test_confidence_threshold_abstains_and_reports_the_top_class(project):
    columns = {"age": np.arange(30, 76), "ward": ["1"] * 46, "dose": [0.5] * 46}
    unthresholded = neurosim.predict(project, columns).as_dict()
    thresholded = neurosim.predict(project.with_settings(threshold=0.6), columns).as_dict()
    is_below_threshold = np.less(unthresholded["confidence"], 0.6)
    assert 0 < is_below_threshold.sum() < 46
    assert (
        thresholded["predicted_outcome"]
        == np.where(is_below_threshold, "Not sure", unthresholded["predicted_outcome"]).tolist()
    )
    assert (
        thresholded["warnings"][is_below_threshold.argmax()]
        == f'Best guess: "{unthresholded["predicted_outcome"][is_below_threshold.argmax()]}".'
    )


def test_warnings_are_truncated_above_the_total_limit(monkeypatch):
    monkeypatch.setattr(row_warnings, "_MAX_TOTAL_MESSAGES", 3)
    warnings = row_warnings.RowWarnings(3)
    for letter in "ABCD":
        warnings.add_warning(
            np.array([True, False, letter == "D"]), lambda row, letter=letter: f"{letter}{row}."
        )
    column = run_to_completion(warnings.build_column())
    assert [column.format_cell(row) for row in range(3)] == ["A0. B0. And 2 more.", "", "D2."]


def test_conformal_quantile_needs_enough_residuals():
    assert compute_conformal_quantile(np.arange(19.0, 0, -1), 0.9) == 18
    assert compute_conformal_quantile(np.arange(9.0), 0.9) == 8
    assert compute_conformal_quantile(np.arange(8.0), 0.9) is None


@pytest.mark.parametrize("test", ["kfold", "holdout", "none"])
def test_conformal_interval_covers_heteroscedastic_new_rows(test):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, 7000)
    y = 1000 * x + 100 * x * rng.standard_normal(7000)
    project = neurosim.train({"x": x[:3000], "y": y[:3000]}, **FAST_SETTINGS | {"epochs": 10, "test": test})
    predictions = neurosim.predict(project, {"x": x[3000:], "y": y[3000:]})
    low, high = (predictions.table[name].values for name in ("low", "high"))
    is_covered = (low <= y[3000:]) & (y[3000:] <= high)
    assert 0.87 <= is_covered.mean() <= 0.93 and is_covered[x[3000:] > 4].mean() > 0.84
    assert f"{format_percent(is_covered.mean())} lie within their range" in predictions.notes[1]


def test_raw_outputs_equal_ensemble_outputs():
    x = np.linspace(0, 1, 40)
    project = neurosim.train({"x": x, "a": 50 * x + 7, "b": -x}, ["a", "b"], **FAST_SETTINGS)
    run, table = project.get_run(), replace(project.dataset.table, columns=project.dataset.table.columns[:1])
    output = run_to_completion(predict_table(run, table, raw=True)).table
    assert output.names[1:4] == ("predicted_a", "low_a", "high_a")
    expected = run.model.ensemble.compute_outputs(run.model.encoder.encode(table))
    np.testing.assert_allclose(output["output_b"].values, expected[:, 1], atol=1e-6)
