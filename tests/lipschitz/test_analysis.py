import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from neurosim import api
from neurosim.cli import main
from neurosim.core.errors import UserError
from neurosim.core.files import get_resource_path
from neurosim.core.progress import StopRequested, run_to_completion
from neurosim.data.editing import with_cell
from neurosim.data.recoding import Recoding
from neurosim.interpreters import INTERPRETERS
from neurosim.lipschitz import analysis as lipschitz
from neurosim.presentation import lipschitz_text

FAST_SETTINGS = {"hidden": (4,), "activation": ("tanh",), "members": 2, "epochs": 20, "test": "none"}
WINE_PATH = get_resource_path("resources", "samples", "wine.csv")


def analyze_untrained(columns, task="numbers", **settings):
    inputs = [name for name in columns if name != "d"]
    project = api.prepare(columns, "d", task=task, inputs=inputs, scaling="range", **settings)
    return run_to_completion(
        lipschitz.analyze_planned_sample(lipschitz.build_planned_sample(project.experiment))
    )


def make_sine_columns(row_count=60):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (2, row_count))
    return {"a": x[0], "b": 100 * x[1], "d": 50 * np.sin(x[0]) + rng.normal(0, 10, row_count)}


@cache
def get_sine_project():
    return api.analyze(
        api.train(make_sine_columns(), "d", **FAST_SETTINGS | {"scaling": "range", "test": "holdout"})
    )


@cache
def get_wine_run():
    return api.analyze(api.train(WINE_PATH, **FAST_SETTINGS)).get_run()


def test_cli_reports_empirical_constant_of_training_rows(tmp_path, capsys):
    project, path = get_sine_project(), tmp_path / "wave.h5"
    api.save(project.with_updated_run(replace(project.get_run(), lipschitz=None)), path)
    assert main(["analyze", str(path), "--json", "--save"]) == 0
    summary = json.loads(capsys.readouterr().out)
    values = np.column_stack(list(make_sine_columns().values()))[project.get_run().split.final_rows]
    scaled = 2 * (values - values.min(axis=0)) / np.ptp(values, axis=0) - 1
    assert len(values) == 42
    assert summary["sample_constant"] == pytest.approx(
        np.max(pdist(scaled[:, 2:]) / pdist(scaled[:, :2])), rel=1e-10
    )
    secants = pdist(project.get_run().model.ensemble.compute_outputs(scaled[:, :2])) / pdist(scaled[:, :2])
    assert (
        secants.max() <= summary["network_found"] <= summary["network_proven"] <= summary["network_product"]
    )
    assert (summary["conflicts"], summary["case"]) == (0, "smoother")
    assert 0 < summary["unavoidable_rmse"] <= project.get_run().training_error
    assert api.load(path).get_run().lipschitz.network.upper_bound == summary["network_proven"]
    assert main(["analyze", str(path), "--tolerance", "1000"]) == 0
    assert "the sample constant is 0." in capsys.readouterr().out


def test_analysis_round_trips_with_run(tmp_path):
    run = get_wine_run()
    api.save(api.prepare(WINE_PATH).with_run(run), tmp_path / "wine.h5")
    loaded = api.load(tmp_path / "wine.h5").get_run()
    assert lipschitz_text.summarize_lipschitz_analysis(
        loaded.lipschitz, loaded
    ) == lipschitz_text.summarize_lipschitz_analysis(run.lipschitz, run)
    assert np.array_equal(
        loaded.lipschitz.bounds_history.upper_bounds, run.lipschitz.bounds_history.upper_bounds
    )
    assert lipschitz.has_current_analysis(loaded)


def test_test_rows_do_not_affect_untrained_analysis():
    project = get_sine_project()
    modified = project.with_dataset(
        with_cell(project.dataset, project.get_run().out_of_fold.rows[0], "d", "1e6")
    )
    analysis = run_to_completion(
        lipschitz.analyze_planned_sample(lipschitz.build_planned_sample(modified.experiment, modified.runs))
    )
    assert analysis.sample.value == project.get_run().lipschitz.sample.value


@pytest.mark.parametrize(
    ("key", "exact", "with_margin"),
    [
        ("wta", 8**0.5, 0.5**0.5),
        ("fuzzy", 8**0.5, 0.5**0.5),
        ("sign", 2, 1),
        ("order", 2**0.5, 0.5**0.5),
        ("pairwise", 2, 1),
    ],
)
def test_target_distances_depend_on_interpreter(key, exact, with_margin):
    """The classes a and b are 0.1 apart, and c is far away."""
    columns = {"x": [0, 0.1, 2], "d": ["a", "b", "c"]}
    for right_answers, target_distance in (("exact", exact), ("margin", with_margin)):
        analysis = analyze_untrained(
            columns, "classes", interpreter=key, epsilon=0.5, right_answers=right_answers
        )
        assert analysis.sample.value == pytest.approx(target_distance / 0.1)


def test_the_tolerance_is_in_the_targets_units():
    assert analyze_untrained(
        {"x": [0, 1, 4], "d": [0, 100, 100]}, tolerance=25
    ).sample.value == pytest.approx(2)


def test_the_constant_before_and_after_a_recoding():
    analysis = analyze_untrained(
        {"x": [0, 4, 5, 8], "d": [-1, -1, 1, 1]}, recodings=(Recoding("x", "ranges"),)
    )
    assert (analysis.before_recoding.value, analysis.sample.value) == (8, 2)
    merging = (Recoding("x", "modular", periods=(1,)),)
    merged = analyze_untrained({"x": [0, 4, 5, 8], "d": [-1, -1, 1, 1]}, recodings=merging)
    assert "4 rows are now in conflict" in lipschitz_text.describe_recoding_effect(merged)


def test_diagnostic_case_precedence():
    analysis = get_sine_project().get_run().lipschitz
    constant, network = analysis.sample.value, analysis.network
    loose_bounds = replace(
        network,
        layer_norms=network.layer_norms * 1e3,
        closed_form_bound=2 * constant,
        sdp_bound=None,
        box_bound=None,
    )
    cases = {
        "conflicts": replace(
            analysis,
            architecture_bound=0,
            sample=replace(analysis.sample, conflicts=analysis.sample.steepest_pairs),
        ),
        "ceiling": replace(analysis, architecture_bound=constant / 2),
        "smoother": analysis,
        "steep_enough": replace(analysis, network=replace(loose_bounds, lower_bound=constant)),
        "undecided": replace(analysis, network=loose_bounds),
    }
    assert [lipschitz_text.build_lipschitz_diagnostic(case).code for case in cases.values()] == list(cases)
    assert lipschitz_text.build_lipschitz_diagnostic(analysis).severity == "neutral"
    unfinished = replace(cases["steep_enough"], sample=replace(analysis.sample, is_complete=False))
    assert lipschitz_text.build_lipschitz_diagnostic(unfinished).code == "undecided"
    assert "at least" in lipschitz_text.build_lipschitz_diagnostic(unfinished).message
    assert "looks smoother" in lipschitz_text.build_lipschitz_diagnostic(cases["undecided"]).message
    assert "looks smoother" not in lipschitz_text.build_lipschitz_diagnostic(unfinished).message


def test_tiny_tables_give_diagnostic_or_user_error():
    with pytest.raises(UserError, match="Only 1 row"):
        analyze_untrained({"x": [1], "d": [2]})
    with pytest.raises(UserError, match="same in every row"):
        analyze_untrained({"x": [1, 1], "d": [2, 2]})
    message = lipschitz_text.build_lipschitz_diagnostic(analyze_untrained({"x": [1, 1], "d": [2, 8]})).message
    assert "Rows 1 and 2 have the same inputs" in message
    assert "at least 3." in message


def test_trained_network_satisfies_architecture_bound():
    project = api.train(
        make_sine_columns(), "d", **FAST_SETTINGS | {"weight_limit": 0.05, "learning_rate": 0.3}
    )
    analysis = api.analyze(project).get_run().lipschitz
    assert analysis.architecture_bound == pytest.approx(0.05**2 * np.sqrt(2 * 4) * np.sqrt(4))
    assert max(
        analysis.network.norm_product_bound, *analysis.bounds_history.upper_bounds
    ) <= analysis.architecture_bound * (1 + 1e-6)
    assert lipschitz_text.build_lipschitz_diagnostic(analysis).code == "ceiling"


def test_default_model_satisfies_bounds_and_radii():
    """The default model's predictions must satisfy the bounds and radii, whatever the defaults are."""
    run = api.train(WINE_PATH, test="none", epochs=5).get_run()
    run = replace(run, history=replace(run.history, snapshots=run.history.snapshots[:1]))
    analysis, table = run_to_completion(lipschitz.analyze_run(run)), run.effective_experiment.dataset.table
    inputs, outputs = run.model.encoder.encode(table), run.model.predict(table)
    assert (
        np.max(pdist(outputs) / pdist(inputs)) <= analysis.network.lower_bound <= analysis.network.upper_bound
    )
    has_different_class = analysis.radii.predicted_classes[:, None] != analysis.radii.predicted_classes
    to_other_class = np.where(has_different_class, squareform(pdist(inputs)), np.inf).min(axis=1)
    assert np.all(analysis.radii.values < to_other_class)
    assert np.median(analysis.radii.values / to_other_class) > 0.1


def test_a_linear_model_has_the_norm_of_its_weights():
    run = api.analyze(api.train(make_sine_columns(), "d", preset="linear", test="none")).get_run()
    slope = np.linalg.norm(run.model.ensemble.layers[0].weights)
    assert (run.lipschitz.network.lower_bound, run.lipschitz.network.upper_bound) == pytest.approx(
        (slope, slope)
    )


@pytest.mark.parametrize("key", INTERPRETERS)
def test_certified_deltas_preserve_predicted_class(key):
    run = (
        get_wine_run()
        if key == "wta"
        else api.analyze(api.train(WINE_PATH, **FAST_SETTINGS, interpreter=key)).get_run()
    )
    radii, dataset = run.lipschitz.radii, run.effective_experiment.dataset
    assert np.median(radii.values) > 0.05
    for row in range(0, 178, 60):
        for name, delta in lipschitz.compute_certified_deltas(run, row, radii.values[row]).items():
            for sign in (-1, 1):
                perturbed = with_cell(
                    dataset, row, name, f"{dataset.table[name].values[row] + sign * delta:.9f}"
                )
                assert (
                    run.decode_classes(run.model.predict(perturbed.table, np.array([row]))).classes[0]
                    == radii.predicted_classes[row]
                )


@pytest.mark.parametrize("stage", ["Comparing", "Searching", "Following", "Finding"])
def test_stopped_analysis_resumes_to_same_result(stage):
    run = replace(get_wine_run(), lipschitz=None)
    steps = lipschitz.analyze_run(run)
    next(progress for progress in steps if progress.stage.startswith(stage))
    with pytest.raises(StopIteration) as stop:
        for _ in range(5):
            steps.throw(StopRequested())
    assert not stop.value.value.is_complete
    resumed = run_to_completion(lipschitz.analyze_run(replace(run, lipschitz=stop.value.value)))
    assert lipschitz_text.summarize_lipschitz_analysis(
        resumed, run
    ) == lipschitz_text.summarize_lipschitz_analysis(get_wine_run().lipschitz, run)
