"""Every figure is drawn by both `Canvas` backends."""

import io
from dataclasses import replace
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import get_protocol_members
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import neurosim
from neurosim import plots
from neurosim.core.progress import run_to_completion
from neurosim.data.recoding import Recoding
from neurosim.data.samples import generate_dataset
from neurosim.exports.report.matplotlib_canvas import MatplotlibCanvas, render_figure
from neurosim.forecasting.forecast import compute_forecast
from neurosim.gui.canvas.pyqtgraph_canvas import PyqtgraphCanvas
from neurosim.gui.canvas.rendering import render_png, render_svg
from neurosim.inspection.effects import compute_effects
from neurosim.inspection.fit_comparison import compute_run_surfaces
from neurosim.inspection.permutation_importance import compute_permutation_importance
from neurosim.inspection.response_surface import LOW_RESOLUTION, compute_response_surface
from neurosim.inspection.shapley import compute_shapley_values
from neurosim.inspection.what_if import prepare_what_if
from neurosim.lipschitz.analysis import analyze_run
from neurosim.model_selection.decisions import DecisionAnalysis
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.plots.canvas import SYMBOLS, Canvas
from neurosim.plots.figure import Figure
from neurosim.plots.palette import LIGHT
from neurosim.plots.score_comparison import ScoreBar
from neurosim.presentation.effects import EffectScale
from neurosim.project.results.inspection import PruningConfig
from neurosim.pruning.workflow import prune_run
from neurosim.simulator.error_surface import ErrorSurface, WeightPlane
from tests.exports import cases

FIGURE_BUILDERS = {
    name: function
    for module in iter_modules(plots.__path__)
    for name, function in vars(import_module(f"neurosim.plots.{module.name}")).items()
    if name.startswith("build_") and name.endswith("_figure")
}


@cache
def build_figure_arguments():
    """Return example arguments by builder name. A new `build_*_figure` needs an entry here."""
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    table = {"x": x, "y": y, "kind": np.where(x + y > 0, "high", "low")}
    classifier = neurosim.train(table, "kind", **cases.FAST_SETTINGS).get_run()
    regressor = neurosim.train(generate_dataset("sine", 60), **cases.FAST_SETTINGS).get_run()
    search_settings = cases.FAST_SETTINGS | {"smallest": 2, "largest": 3, "folds": 2}
    search_result = neurosim.tune(generate_dataset("sine", 60), **search_settings).get_run().search_result
    forecast = run_to_completion(compute_forecast(cases.train_series_project().get_run(), 6)).main_forecast
    experiment, evaluation = classifier.effective_experiment, evaluate_run(classifier)
    decisions = DecisionAnalysis(classifier)
    effects = run_to_completion(compute_effects(classifier))
    what_if = run_to_completion(prepare_what_if(classifier))
    analysis = run_to_completion(analyze_run(classifier))
    surface = run_to_completion(
        compute_response_surface(
            classifier.model, experiment.dataset.table, np.arange(60), "x", "y", LOW_RESOLUTION
        )
    )
    grid, response = np.linspace(-1, 1, 6), np.tanh(x[:36]).reshape(6, 6)
    plane = WeightPlane(np.zeros(2), np.eye(2), np.array([0.7, 0.2]))
    error_surface = ErrorSurface(plane, grid, grid, response**2, response[:, :2], "Loss")
    shapley = run_to_completion(compute_shapley_values(classifier, what_if.build_row_table()))
    return {
        "build_accuracy_coverage_figure": (np.array([1, 0.5, 0.7]), np.array([0.8, 1, 0.9])),
        "build_backtest_figure": (forecast, 10),
        "build_baselines_figure": (evaluation,),
        "build_bounds_comparison_figure": (analysis, analysis),
        "build_bounds_history_figure": (analysis, classifier.history),
        "build_calibration_figure": (evaluation, 0),
        "build_certified_radii_figure": (analysis.radii,),
        "build_confusion_figure": (evaluation,),
        "build_cost_curve_figure": (decisions, decisions.apply_threshold(0.3)),
        "build_gains_figure": (decisions, decisions.outcome),
        "build_curve_comparison_figure": ([classifier, regressor], True),
        "build_decision_map_figure": (experiment, classifier.model.target.interpreter, np.zeros(2), [0, 1]),
        "build_error_comparison_figure": ("Errors", [ScoreBar("Run 1", evaluation.error)], evaluation.metric),
        "build_fit_comparison_figure": (
            run_to_completion(compute_run_surfaces([classifier] * 2)),
            ["a", "b"],
        ),
        "build_effect_figure": (effects.inputs[0], EffectScale(classifier.model, 0)),
        "build_folds_figure": (evaluation,),
        "build_breakdown_figure": (evaluation, "x"),
        "build_error_history_figure": (classifier.history,),
        "build_forecast_figure": (forecast,),
        "build_history_figure": (forecast.time, forecast.time),
        "build_importance_figure": (run_to_completion(compute_permutation_importance(classifier)),),
        "build_learning_curve_figure": (classifier.history, experiment.settings),
        "build_predictions_figure": (evaluate_run(regressor), 0, False),
        "build_pruning_figure": (run_to_completion(prune_run(regressor, PruningConfig())), 0),
        "build_ranking_figure": (evaluation, 0, False),
        "build_recoded_features_figure": (Recoding("x", "ranges"), 0.0, 1.0),
        "build_residual_cdf_figure": (np.abs(x), "y", experiment.settings),
        "build_response_figure": (what_if, 0, 0),
        "build_response_surface_figure": (replace(surface, validation_mask=x > 1),),
        "build_neuron_figure": ("Neuron 1.1", surface, response, response),
        "build_error_surface_figure": (error_surface, np.zeros(2)),
        "build_weight_histogram_figure": (x, 3),
        "build_weight_norm_figure": (grid + 1, grid**2, 1, 0.5),
        "build_correlation_figure": (list(experiment.dataset.inputs[:1]) * 2, np.array([[1, -1], [-1, 1.0]])),
        "build_distribution_figure": (experiment.dataset.table["x"],),
        "build_target_by_bin_figure": (experiment.dataset.table["kind"], experiment.dataset.table["x"], None),
        "build_scatter_figure": (experiment.dataset, "x", "kind"),
        "build_search_figure": (search_result, False),
        "build_shapley_figure": (shapley, 0, "Score"),
        "build_surface_figure": (what_if, 0, 1, 0),
    }


def extract_svg_texts(svg):
    return {"".join(node.itertext()).strip() for node in ElementTree.fromstring(svg).findall(".//{*}text")}


def select_labels(texts):
    """Return the `texts` other than numeric and date ticks, whose count depends on the image size."""
    return {text for text in texts if any(character.isalpha() and character != "e" for character in text)}


@pytest.mark.parametrize("backend", [MatplotlibCanvas, PyqtgraphCanvas])
def test_backend_implements_protocol(backend):
    assert get_protocol_members(Canvas) - {"colors"} <= set(vars(backend))


@pytest.mark.parametrize("name", FIGURE_BUILDERS)
def test_backends_draw_same_labels(qapp, name):
    figure = FIGURE_BUILDERS[name](*build_figure_arguments()[name])
    report_labels = select_labels(extract_svg_texts(render_figure(figure, 4, str, "svg")))
    assert report_labels and report_labels == select_labels(extract_svg_texts(render_svg(figure)))


@pytest.mark.parametrize("image_size", [2, 40])
def test_backends_agree_on_orientation_and_log_scale(qapp, image_size):
    def draw_figure(canvas):
        canvas.set_axes(x_scale="log", y_scale=["first", "second"], grid=False)
        canvas.set_limits(x=(1, 10_000))
        canvas.draw_bars([1], [100], color="good", horizontal=True, base=1)

    def draw_image(canvas):
        canvas.set_axes(grid=False)
        canvas.set_limits((0, 1), (0, 1))
        opacity = np.zeros((image_size, image_size))
        opacity[: image_size // 2, : image_size // 2] = 1
        canvas.draw_image(canvas.colors.make_rgba_image(["good"], 0, opacity), (0, 1), (0, 1))

    # Both figures fill the bottom left quadrant only.
    for figure in (Figure("", draw_figure), Figure("", draw_image)):
        for png in (render_figure(figure, 3, str, "png"), render_png(figure)):
            is_filled = np.isclose(imread(io.BytesIO(png))[..., :3], to_rgb(LIGHT.good), atol=0.01).all(-1)
            rows, columns = np.nonzero(is_filled)
            assert 0.4 < rows.min() / is_filled.shape[0] < 0.6
            assert 0.45 < columns.max() / is_filled.shape[1] < 0.6


def test_matplotlib_keeps_text_literal_and_skips_non_finite_values():
    names = [r"$\bad{$", "_hidden", "<b>x", "$a$ & b", "$x^2$"]
    values = [np.nan, np.inf, 0, 1]

    def draw_figure(canvas):
        canvas.set_axes(names[0], x_scale=names[3:4], y_scale="log")
        canvas.set_limits(y=(0, np.inf))
        canvas.draw_line(range(4), values, names[1])
        canvas.draw_bars(range(4), values, names[2])
        canvas.draw_band(range(4), values, values)
        canvas.draw_error_bars(range(4), values, values)
        canvas.draw_reference_line(y=0, name="Not drawn")
        canvas.draw_text(0, 1, names[4])
        canvas.draw_text(0, np.nan, "Not drawn")
        for symbol in SYMBOLS:
            canvas.draw_points(range(4), values, symbol=symbol)

    svg = render_figure(Figure("", draw_figure), 3, str, "svg")
    assert select_labels(extract_svg_texts(svg)) == set(names)


def test_matplotlib_keeps_suffix_of_long_category_label():
    figure = Figure("", lambda canvas: canvas.set_axes(x_scale=["Customer segment number 17"]))
    assert "Customer s… number 17" in extract_svg_texts(render_figure(figure, 3, str, "svg"))
