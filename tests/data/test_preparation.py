"""Preparation steps: their effect on a dataset, on edits and on new rows."""

import numpy as np
import pytest

import neurosim
from neurosim import UserError
from neurosim.core.progress import run_to_completion
from neurosim.data import editing
from neurosim.data.dataset import Role
from neurosim.data.ordinal_scales import infer_label_order
from neurosim.data.step_editing import with_replaced_step
from neurosim.data.steps import FormulaStep
from neurosim.data.table import ColumnType
from neurosim.inspection.shapley import compute_shapley_values
from neurosim.inspection.what_if import prepare_what_if
from tests.data.shop_rows import FAST_SETTINGS, STEP_OPTIONS, generate_shop_rows

COLUMNS = {
    "debt": [1.0, 2.5, 3.0, 8.0, 5.5, 6.0],
    "income": [2.0, 5.0, 0.0, 4.0, 11.0, 1.5],
    "shop": ["north", "south", "east", "north", "east", "south"],
    "price": [10.5, 20.5, 30.5, 40.5, 50.5, 60.5],
}


def prepare_dataset(target=None, **options):
    return neurosim.prepare(COLUMNS, target, **options).dataset


def get_cells(dataset, name):
    return [dataset.table[name].format_cell(row) for row in range(dataset.table.row_count)]


def get_input_names(dataset):
    return [column.name for column in dataset.inputs]


def test_steps_apply_in_order_and_can_be_removed():
    dataset = prepare_dataset(
        derive="ratio = [debt] / [income]", merge={"shop": {"East": "north"}}, where='[shop] = "north"'
    )
    assert get_cells(dataset, "ratio") == ["0.5", "0.5", "", "2", "0.5", "4"]
    assert dataset.usable_rows.tolist() == [0, 2, 3, 4]
    assert [target.name for target in dataset.targets] == ["price"]
    assert dataset.get_role("ratio") is Role.INPUT
    unmerged = with_replaced_step(dataset, 0, None)
    assert get_cells(unmerged, "shop") == COLUMNS["shop"]
    assert unmerged.usable_rows.tolist() == [0, 3]


def test_edits_change_the_source_and_recompute_the_steps():
    dataset = prepare_dataset(derive={"ratio": "[debt] / [income]"}, where="[ratio] < 3")
    dataset = editing.with_excluded_rows(editing.with_cell(dataset, 2, "income", "6"), [0])
    assert get_cells(dataset, "ratio")[2] == "0.5"
    assert (dataset.excluded_rows, dataset.filtered_rows) == ((0, 5), (5,))
    assert with_replaced_step(dataset, 1, None).excluded_rows == (0,)
    assert editing.with_column_types(dataset, ["debt"], ColumnType.NUMBER).steps == dataset.steps
    with pytest.raises(UserError, match="computed by a formula"):
        editing.with_cell(dataset, 0, "ratio", "1")
    with pytest.raises(UserError, match=r'Step 1 \(Keep rows.*no column "ratio"'):
        with_replaced_step(dataset, 0, None)


def test_numeric_formula_can_become_a_category():
    dataset = prepare_dataset(derive="band = INT([debt] / 3)")
    assert editing.with_column_types(dataset, ["band"], ColumnType.CATEGORY).table["band"].labels == (
        "0",
        "1",
        "2",
    )


def test_formula_that_uses_the_target_is_never_an_input():
    dataset = prepare_dataset(
        derive=["margin = [price] - [debt]", "half = [margin] / 2", "twice = 2 * [debt]"]
    )
    assert get_input_names(dataset) == ["debt", "income", "shop", "twice"]
    with pytest.raises(UserError, match="computed from the target"):
        editing.with_roles(dataset, ["half"], Role.INPUT)
    assert "twice" not in get_input_names(with_replaced_step(dataset, 2, FormulaStep("twice", "2 * [half]")))
    assert get_input_names(editing.with_targets(dataset, ["debt"])) == ["income", "shop", "price"]
    assert "half" in get_input_names(editing.with_targets(dataset, ["income"]))


def test_sources_of_a_formula_target_are_not_inputs_by_default():
    dataset = prepare_dataset("costly", derive=["costly = [price] > 35", "log = LN([price])"])
    assert get_input_names(dataset) == ["debt", "income", "shop"]
    assert editing.with_cell(dataset, 0, "price", "99").targets[0].values.tolist() == [1, 0, 0, 1, 1, 1]


def test_merge_keeps_labels_that_differ_only_in_case():
    columns = {"gene": ["AA", "Aa", "aa"] * 4, "y": np.linspace(0, 1, 12)}
    dataset = editing.with_column_types(neurosim.read(columns), ["gene"], ColumnType.CATEGORY)
    merged = neurosim.prepare(dataset, merge={"gene": {"Aa": "mixed"}}).dataset
    assert get_cells(merged, "gene")[:3] == ["AA", "mixed", "aa"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"derive": "[debt] * 2"}, "does not name the new column"),
        ({"derive": "Debt = [income]"}, "already a column"),
        ({"derive": "one = 1"}, "uses no column"),
        ({"where": "[debt] > 99"}, "No row passes"),
        ({"merge": {"shop": {"nort": "south"}}}, 'no category "nort"'),
        ({"order": {"shop": ["nort", "south", "east"]}}, 'no category "nort"'),
        ({"order": {"debt": ["1"]}}, "has no categories"),
    ],
)
def test_invalid_step_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        prepare_dataset(**options)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["High", "low", "very_high"], ["low", "High", "very_high"]),
        (["L", "M", "S", "XL"], ["S", "M", "L", "XL"]),
        (["M", "S"], None),
        (["low", "high", "other"], None),
    ],
)
def test_ordinal_scale_is_recognized(labels, expected):
    assert infer_label_order(labels) == expected


def test_ordered_labels_keep_their_order_in_the_model_and_after_edits():
    columns = {"size": ["large", "small", "medium"] * 10, "x": np.linspace(0, 1, 30)}
    columns["level"] = ["medium"] * 10 + ["high"] * 10 + ["low"] * 10
    model = neurosim.train(columns, **FAST_SETTINGS).get_run().model
    assert model.target.labels == ("low", "medium", "high")
    assert model.encoder.inputs[0].labels == ("small", "medium", "large")
    dataset = neurosim.prepare(columns, order={"level": ["high", "medium", "low"]}).dataset
    assert editing.with_cell(dataset, 0, "level", "?!").table["level"].labels == (
        "high",
        "medium",
        "low",
        "?!",
    )


def test_new_rows_need_only_source_columns_and_are_never_filtered():
    columns = generate_shop_rows(120)
    project = neurosim.train(columns, "sales", **STEP_OPTIONS, **FAST_SETTINGS)
    expected = project.get_run().model.predict(project.dataset.table)
    assert project.dataset.filtered_rows
    del columns["sales"]
    np.testing.assert_array_equal(neurosim.predict(project, columns).values, expected)
    del columns["income"]
    with pytest.raises(UserError, match='no column "income"'):
        neurosim.predict(project, columns)


def test_test_file_is_prepared_and_filtered():
    test_rows = generate_shop_rows(60, seed=1)
    settings = FAST_SETTINGS | {"test": "file", "test_file": test_rows}
    run = neurosim.train(generate_shop_rows(120), "sales", **STEP_OPTIONS, **settings).get_run()
    assert (run.out_of_fold.rows - 120).tolist() == np.flatnonzero(
        np.array(test_rows["shop"]) != "test"
    ).tolist()


def test_what_if_edits_source_columns_and_recomputes_the_steps():
    columns = generate_shop_rows(120)
    project = neurosim.train(columns, "sales", **STEP_OPTIONS, **FAST_SETTINGS)
    what_if = run_to_completion(prepare_what_if(project.get_run()))
    assert sorted(what_if.column_names) == ["day", "debt", "income", "shop"]
    what_if.load_row(7)
    what_if.set_value(what_if.column_names.index("debt"), 61.5)
    row = {name: values[7] for name, values in columns.items()} | {"debt": 61.5}
    for index, (name, domain) in enumerate(zip(what_if.column_names, what_if.domains, strict=True)):
        grid, scores = what_if.compute_curve(index)
        rows = {key: [value] * len(grid) for key, value in row.items()} | {
            name: list(map(domain.format_value, grid))
        }
        np.testing.assert_allclose(scores, neurosim.predict(project, rows).values, rtol=1e-4)
    shapley = run_to_completion(compute_shapley_values(project.get_run(), what_if.build_row_table()))
    assert shapley.base_value + shapley.contributions.sum(axis=0) == pytest.approx(
        what_if.get_scores(), rel=1e-4
    )


def test_forecast_computes_formulas_of_the_time_and_of_planned_values():
    rng, days = np.random.default_rng(0), np.datetime64("2024-01-01") + np.arange(140).astype("m8[D]")
    price = rng.choice([8.0, 10.0, 12.5], 140)
    columns = {"day": days, "price": price, "shop": ["north", "test"] + ["north"] * 138}
    columns["sales"] = 50 + 10 * (np.arange(140) % 7 > 4) + 100 / price + rng.normal(0, 1, 140)
    options = {"derive": ["weekend = WEEKDAY([day], 2) > 5", "inverse = 100 / [price]"], "ignore": ["price"]}
    options |= {"where": '[shop] = "north"', "known_input": ("weekend", "inverse"), "inputs": ["shop"]}
    project = neurosim.train(columns, "sales", forecast=True, **options, **FAST_SETTINGS)
    forecast = neurosim.forecast(project, 7, plan={"price": [20, 5] + [10] * 5}).as_dict()
    assert forecast["weekend"] == [0, 0, 0, 0, 0, 1, 1]
    assert forecast["inverse"][:3] == [5, 20, 10]
    assert not project.get_run().series.layout.past_inputs
