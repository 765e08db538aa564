"""Replacing and extending a project's table, through the API and the command line."""

import csv
import json
import runpy

import numpy as np
import pytest

import neurosim
from neurosim.cli import main
from neurosim.data import editing
from neurosim.data.dataset import Role
from neurosim.data.distribution_shift import find_input_shifts
from neurosim.data.samples import SAMPLES
from neurosim.data.table import make_table
from neurosim.project.changes import is_same_table
from tests.data.shop_rows import FAST_SETTINGS, STEP_OPTIONS, generate_shop_rows, write_rows

OLD_ROWS = generate_shop_rows(200)


@pytest.fixture(scope="module")
def project():
    dataset = editing.with_excluded_rows(neurosim.read(OLD_ROWS), [5])
    return neurosim.train(dataset, "sales", **STEP_OPTIONS, **FAST_SETTINGS)


def test_append_matches_columns_by_name_and_keeps_everything_else(project):
    rows = generate_shop_rows(100, seed=1, mean_debt=75)
    rows["shop"][:2] = [" EAST", "south"]
    renamed_rows = {name.upper(): rows[name] for name in reversed(rows)} | {"note": ["x"] * 100}
    updated = neurosim.update(project, renamed_rows, append=True)
    dataset = updated.dataset
    assert [run.number for run in updated.runs] == [1, 2]
    assert updated.runs[0] is project.runs[0]
    assert (updated.settings, dataset.steps) == (project.settings, project.dataset.steps)
    assert dataset.roles == project.dataset.roles
    assert [dataset.table["shop"].format_cell(row) for row in (200, 201)] == ["coast", "south"]
    assert dataset.table["ratio"].values[204] == rows["debt"][4] / rows["income"][4]
    is_kept = np.array(rows["shop"]) != "test"
    assert dataset.usable_rows.tolist() == [*project.dataset.usable_rows, *(200 + np.flatnonzero(is_kept))]

    summary = neurosim.check_update(project, renamed_rows, append=True)
    residuals = (neurosim.predict(project, rows).values[:, 0] - rows["sales"])[is_kept]
    assert summary["new_row_error"] == pytest.approx(np.mean(residuals**2) ** 0.5)
    assert (summary["added_rows"], summary["scored_rows"]) == (100, is_kept.sum())
    assert next(iter(summary["shifted_inputs"])) == "debt"
    assert (summary["extra_columns"], summary["new_categories"]) == (["note"], {"shop": ["south"]})


def test_replacement_follows_excluded_rows_and_scores_only_new_ones(project):
    rows = {
        name: np.append(values, generate_shop_rows(30, 2)[name])[:2:-1] for name, values in OLD_ROWS.items()
    }
    rows["weather"] = np.arange(227) % 7 / 3
    summary = neurosim.check_update(project, rows)
    assert (summary["added_rows"], summary["removed_rows"]) == (30, 3)
    assert summary["scored_rows"] == np.count_nonzero(rows["shop"][:30] != "test")
    dataset = neurosim.update(project, rows, train=False).dataset
    assert set(dataset.excluded_rows) - set(dataset.filtered_rows) == {229 - 5}
    assert dataset.get_role("weather") is Role.IGNORED


def test_appending_the_same_rows_is_reported_and_not_scored(project):
    summary = neurosim.check_update(project, OLD_ROWS, append=True)
    assert (summary["repeated_rows"], summary["scored_rows"]) == (200, 0)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.key)
def test_reloading_an_unchanged_file_changes_nothing(sample):
    project = neurosim.prepare(sample.path)
    assert is_same_table(neurosim.update(project, train=False).dataset.table, project.dataset.table)


def test_row_of_sums_is_not_appended(project, tmp_path):
    rows = generate_shop_rows(20, 3)
    totals = {
        name: np.append(values, "" if isinstance(values, list) else values.sum())
        for name, values in rows.items()
    }
    summary = neurosim.check_update(project, write_rows(tmp_path / "new.csv", totals), append=True)
    assert summary["added_rows"] == 20


def test_saved_updated_and_exported_projects_predict_alike(tmp_path, capsys):
    old_path, new_path = write_rows(tmp_path / "old.csv", OLD_ROWS), tmp_path / "new.csv"
    write_rows(new_path, generate_shop_rows(60, 4))
    first, second = tmp_path / "first.h5", tmp_path / "second.h5"
    step_flags = [flag for definition in STEP_OPTIONS["derive"] for flag in ("--derive", definition)]
    step_flags += [
        "--where",
        STEP_OPTIONS["where"],
        "--merge",
        "shop",
        "east",
        "west",
        "--order",
        "shop",
        "west,north",
    ]
    fast_flags = ["--members", "1", "--epochs", "5", "--test", "holdout"]
    assert main(["train", str(old_path), *step_flags, *fast_flags, "--out", str(first)]) == 0
    capsys.readouterr()
    assert main(["update", str(first), str(new_path), "--append", "--out", str(second), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["targets"], result["update"]["row_count"]) == (["sales"], 260)

    in_memory, reopened = neurosim.update(neurosim.load(first), new_path, append=True), neurosim.load(second)
    assert reopened.dataset.table["shop"].labels[:2] == ("west", "north")
    old_predictions = neurosim.predict(neurosim.load(first), new_path).values
    np.testing.assert_array_equal(neurosim.predict(reopened, new_path, run=1).values, old_predictions)
    expected = neurosim.predict(in_memory, new_path).values[:, 0]
    np.testing.assert_array_equal(neurosim.predict(reopened, new_path).values[:, 0], expected)
    neurosim.export(reopened, tmp_path / "model.py")
    predict_row = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    with new_path.open() as file:
        np.testing.assert_allclose(list(map(predict_row, csv.DictReader(file))), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"income": None}, 'no column "income", which the project uses'),
        ({"sales": None}, 'no column "sales"'),
        ({"debt": ["1", "much"] * 10}, '"much"'),
        ({"shop": ["test"] * 20}, "No row passes"),
        ({"sales": [1] * 20}, "same in every row"),
    ],
)
def test_failed_update_leaves_the_project_file_unchanged(project, tmp_path, capsys, changes, message):
    path, rows = tmp_path / "project.h5", generate_shop_rows(20, 5) | changes
    neurosim.save(project, path)
    content = path.read_bytes()
    data = write_rows(
        tmp_path / "new.csv", {name: values for name, values in rows.items() if values is not None}
    )
    assert main(["update", str(path), str(data), "--out", str(path)]) == 2
    assert message in capsys.readouterr().err
    assert path.read_bytes() == content


def generate_distributions(rng, row_count, shift):
    values = rng.normal(size=(5, row_count))
    columns = {
        "location": values[0] + shift,
        "spread": values[1] * (1 + 2 * shift),
        "binary": (values[2] + shift > 1).astype(float),
        "blank": np.where(values[3] + shift > 1, np.nan, values[2]),
        "label": [str(round(value + shift)) for value in values[4]],
        "many labels": list(map(str, rng.integers(300, size=row_count))),
    }
    return make_table(columns)


def test_shifts_are_detected_and_false_alarms_are_rare():
    rng = np.random.default_rng(0)
    before = generate_distributions(rng, 1000, 0).columns
    shifts = find_input_shifts(before, generate_distributions(rng, 150, 1))
    assert {shift.before.name for shift in shifts} == {"location", "spread", "binary", "blank", "label"}
    row_counts = [1, 3, 10, 30, 100] * 30
    assert sum(bool(find_input_shifts(before, generate_distributions(rng, n, 0))) for n in row_counts) <= 4
