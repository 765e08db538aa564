"""Seeing into and editing a network on the Train page, through its widgets."""

import re

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from neurosim.data.editing import build_dataset
from neurosim.data.samples import generate_dataset
from neurosim.gui.canvas.network import compute_edge_widths
from neurosim.gui.canvas.rendering import render_svg
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.theme import get_theme
from neurosim.simulator.editable_network import ParameterRef

LEFT_BUTTON = Qt.MouseButton.LeftButton
SMALL = {"hidden": (3,), "activation": ("tanh",), "members": 1, "epochs": 15, "folds": 2}
PLAIN_DESCENT = {"optimizer": "gradient", "learning_rate": 0.05, "momentum": 0.0, "initialization": "uniform"}
# From hidden neuron 1 to the first output.
WEIGHT = ParameterRef(0, 1, 0, 0)


def train_and_open(driver, table=None, **settings):
    driver.open_source(table or generate_dataset("xor", 80))
    driver.run_training(**SMALL | settings)
    return driver.navigate_to("train")


def get_neuron_point(page, layer_index, unit_index):
    positions = page.diagram.drawing.layers[layer_index + 1].list_unit_positions()
    return next(QPointF(x, y).toPoint() for index, x, y in positions if index == unit_index)


def get_edge_point(page, parameter):
    """Return a point of the edge of `parameter` at which no other edge is nearer."""
    drawing = page.diagram.drawing
    points = (drawing.find_parameter_line(parameter).pointAt(t).toPoint() for t in (0.3, 0.4, 0.6, 0.2))
    return next(point for point in points if drawing.find_parameter_at(QPointF(point), None) == parameter)


def click_diagram(driver, page, point):
    QTest.mouseClick(page.diagram, LEFT_BUTTON, pos=point)
    driver.wait_for_jobs()


def type_weight(driver, parameter, text):
    driver.find_widget("Neuron").select_value((parameter.layer_index, parameter.unit_index))
    driver.find_widget("Weight from").select_value(parameter.source_index)
    driver.type_text("Weight value", str(text))


def get_measurements(page):
    return {key: label.text() for key, label in page.measurements.values.items()}


def wait_for_step_count(driver, page, step_count):
    def get_step_count():
        position = getattr(page.session.source, "position", None)
        return position and position.step_count

    driver.wait_until(lambda: get_step_count() == step_count, timeout_seconds=20)


def test_step_trains_exactly_one_batch_or_epoch_and_play_follows_the_speed(driver):
    settings = SMALL | PLAIN_DESCENT | {"batch_size": 20, "epochs": 100_000, "early_stopping": "off"}
    driver.open_source(generate_dataset("xor", 80), **settings)
    page = driver.navigate_to("train")
    driver.click_button("Go step by step")
    wait_for_step_count(driver, page, 0)
    driver.click_button("Step")
    wait_for_step_count(driver, page, 1)
    assert "Paused at epoch 0 + 1/4." in driver.get_visible_text()
    before = WEIGHT.get_value(page.session.model.ensemble)
    QTest.mouseClick(page.diagram, LEFT_BUTTON, pos=get_edge_point(page, WEIGHT))
    driver.click_button("Epoch")
    driver.click_button("Step")
    wait_for_step_count(driver, page, 5)
    change = re.search(r"The last step added (\S+)", page.inspector.text.text())[1].replace("−", "-")
    assert float(change) == pytest.approx(WEIGHT.get_value(page.session.model.ensemble) - before, rel=0.01)
    QTest.keyClick(driver.find_widget("Speed"), Qt.Key.Key_Home)
    driver.click_button("Play")
    # At one batch a second every batch is shown, whereas full speed would skip hundreds.
    wait_for_step_count(driver, page, 6)
    driver.click_button("Reset")
    wait_for_step_count(driver, page, 0)
    assert not driver.project.runs


def test_replay_changes_diagram_and_fit_and_returns_to_the_kept_weights(driver):
    page = train_and_open(driver)
    run, final_image = driver.document.run, page.diagram.grab().toImage()
    QTest.keyClick(driver.find_widget("Timeline"), Qt.Key.Key_Home)
    driver.wait_for_jobs()
    assert np.array_equal(
        page.session.frame.request.model.ensemble.flatten_parameters(), run.history.snapshots[0]
    )
    assert page.diagram.grab().toImage() != final_image
    QTest.keyClick(driver.find_widget("Speed"), Qt.Key.Key_End)
    driver.click_button("Play")
    driver.wait_until(lambda: page.session.epoch > 0)
    driver.wait_until(lambda: page.training_controls.play_button.text() == "Play")
    driver.wait_for_jobs()
    assert page.session.model.ensemble is run.model.ensemble and driver.document.run is run


def test_xor_is_built_by_hand(driver):
    table = build_dataset({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": ["no", "yes", "yes", "no"]})
    driver.open_source(
        table, hidden=(2,), activation=("tanh",), members=1, interpreter="sign", scaling="range"
    )
    driver.navigate_to("network")
    driver.click_button("Build by hand")
    driver.wait_for_jobs()
    page = driver.page
    assert get_measurements(page)["score"] == "50%"
    # Neuron 1 computes OR, neuron 2 computes AND, and the output is OR and not AND.
    for neuron, values in {(0, 0): (2, 2, 2), (0, 1): (-2, 2, 2), (1, 0): (-2, 2, -2)}.items():
        for source_index, value in zip((None, 0, 1), values, strict=True):
            type_weight(driver, ParameterRef(0, *neuron, source_index), value)
    driver.wait_for_jobs()
    (run,) = driver.project.runs
    assert run.decode_classes(run.model.predict(table.table)).classes.tolist() == [0, 1, 1, 0]
    assert get_measurements(page)["score"] == "100%"
    assert "Built by hand. It has no test score." in driver.get_visible_text()


def test_thumbnail_shows_the_response_and_a_click_enlarges_it(driver):
    page = train_and_open(driver, generate_dataset("xor", 80))
    for source_index, value in ((None, 0), (0, 5), (1, 0)):
        type_weight(driver, ParameterRef(0, 0, 1, source_index), value)
    driver.wait_for_jobs()
    center, image, colors = get_neuron_point(page, 0, 1), page.diagram.grab().toImage(), get_theme().colors
    for offset, color in ((-12, colors.validation), (12, colors.training)):
        assert image.pixelColor(center + QPoint(offset, 0)).hue() == pytest.approx(QColor(color).hue(), abs=5)
    click_diagram(driver, page, center)
    table, model = page.fit.to_table(), page.session.model
    expected = np.tanh(5 * model.encoder.encode(table)[:, 0])
    assert table["Activation of Neuron 1.2"].values == pytest.approx(expected, abs=1e-5)
    driver.click_button("Show the fit")
    assert page.fit.title.text() == "Decision regions"


def test_dead_and_saturated_neurons_are_marked(driver):
    page = train_and_open(driver, hidden=(3, 3), activation=("relu", "tanh"))
    for layer_index in (0, 1):
        type_weight(driver, ParameterRef(0, layer_index, 0), -90)
    driver.wait_for_jobs()
    for layer_index, state in enumerate(("Dead", "Saturated")):
        assert f"{state}:" in page.diagram.describe_point(QPointF(get_neuron_point(page, layer_index, 0)))
        assert f"{state}: ".encode() in render_svg(page.diagram_card.figure)


def test_followed_row_shows_correct_arithmetic_and_its_update_is_the_engines(driver):
    x = np.linspace(-1, 1, 12)
    table = build_dataset({"x": x, "z": np.cos(5 * x), "y": np.sin(2 * x) + 0.01})
    page = train_and_open(driver, table, **PLAIN_DESCENT, batch_size=0, test="none", weight_decay=0.01)
    click_diagram(driver, page, get_neuron_point(page, 0, 1))
    driver.click_button("Follow row")
    driver.click_plot(page.fit, x[4], np.cos(5 * x[4]))
    assert driver.find_widget("Followed row").value() == 5
    formula, reading = page.inspector.text.text().replace("−", "-").splitlines()
    terms, weighted_sum, activation = re.fullmatch(
        r"Neuron 1\.2: s = (.+) = (\S+);  a = tanh\(.+\) = (\S+)", formula
    ).groups()
    assert eval(terms.replace("·", "*")) == pytest.approx(float(weighted_sum), abs=0.01)
    assert float(activation) == pytest.approx(np.tanh(float(weighted_sum)), abs=0.002)
    assert f"y = {driver.document.run.model.predict(table.table)[4, 0]:.4g}" in reading
    driver.click_button("Backward")
    weight = ParameterRef(0, 0, 1, 0)
    driver.find_widget("Weight from").select_value(0)
    updates = []
    for row_number in range(1, 13):
        driver.find_widget("Followed row").setValue(row_number)
        updates.append(float(page.inspector.text.text().replace("−", "-").rsplit("= ", 1)[1]))
    # A full-batch step is the mean of the rows' steps.
    driver.click_button("Step")
    wait_for_step_count(driver, page, 1)
    assert weight.get_value(page.session.model.ensemble) == pytest.approx(np.mean(updates), abs=1e-4)


def test_applied_update_lowers_the_loss_of_the_row(driver):
    page = train_and_open(driver)
    click_diagram(driver, page, get_edge_point(page, WEIGHT))
    for name in ("Follow row", "Backward"):
        driver.click_button(name)
    loss = page.session.followed_row.trace.loss
    assert "∂E/∂w" in page.diagram_card.to_table().names and page.diagram.drawing.edge_label == "∂E/∂w"
    driver.click_button("Apply")
    assert page.session.followed_row.trace.loss < loss
    driver.click_button("Backward")
    assert "Winner-takes-all reads the signed outputs" in page.inspector.text.text()


def test_dragged_weight_updates_everything_at_once_and_is_one_undo_step(driver):
    page = train_and_open(driver)
    run, before, point = driver.document.run, get_measurements(page), get_edge_point(page, WEIGHT)
    surface = page.fit.response_surface
    QTest.mousePress(page.diagram, LEFT_BUTTON, pos=point)
    for offset in (20, 60, 150):
        QTest.mouseMove(page.diagram, point - QPoint(0, offset))
    assert all(
        get_measurements(page)[key] != before[key] for key in ("training", "validation", "norm", "lipschitz")
    )
    assert page.fit.response_surface is not surface and driver.document.run is run
    QTest.mouseRelease(page.diagram, LEFT_BUTTON, pos=point - QPoint(0, 150))
    driver.wait_for_jobs()
    edited = driver.document.run
    assert WEIGHT.get_value(edited.model.ensemble) == pytest.approx(
        WEIGHT.get_value(run.model.ensemble) + 3, abs=0.01
    )
    assert (edited.number, edited.out_of_fold) == (2, None)
    for key in ("test", "analysis", "explain", "predict", "interpreter", "network", "train"):
        driver.navigate_to(key)
    driver.press_keys("Ctrl+Z")
    driver.wait_for_jobs()
    assert len(driver.project.runs) == 1 and get_measurements(page) == before


def test_training_continues_with_frozen_removed_and_silenced_weights(driver):
    page = train_and_open(driver, early_stopping="off")
    removed = ParameterRef(0, 0, 0, 1)
    for name, point in (
        ("Freeze", get_edge_point(page, WEIGHT)),
        ("Remove", get_edge_point(page, removed)),
        ("Silence", get_neuron_point(page, 0, 2)),
    ):
        click_diagram(driver, page, point)
        driver.click_button(name)
        assert driver.find_widget(name).isChecked()
    before = driver.document.run.model.ensemble
    driver.click_button("Play")
    driver.wait_for_jobs()
    after = driver.document.run.model.ensemble
    assert "Continued from run 2" in driver.get_visible_text()
    assert WEIGHT.get_value(after) == WEIGHT.get_value(before) != 0 == removed.get_value(after)
    assert not after.layers[1].weights[0, 2].any()
    assert (after.layers[1].weights[0, 1] != before.layers[1].weights[0, 1]).all()


def test_weight_table_is_editable_and_rejects_text(driver):
    page = train_and_open(driver)
    driver.click_button("Weight table")
    view = page.diagram_card.table_view

    def type_cell(text):
        QTest.mouseClick(view.viewport(), LEFT_BUTTON, pos=view.visualRect(view.model().index(4, 2)).center())
        QTest.keyClick(view, Qt.Key.Key_F2)
        QTest.keyClicks(QApplication.focusWidget(), text)
        QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Return)
        driver.wait_for_jobs()

    type_cell("many")
    assert "must be a number" in driver.message and len(driver.project.runs) == 1
    type_cell("-1.25")
    assert driver.document.run.model.ensemble.layers[0].weights[0, 0, 1] == -1.25
    driver.click_button("Remove")
    assert [view.model().index(4, column).data() for column in (1, 2, 3)] == ["Neuron 1.2", "0", "Removed"]


def test_edit_during_training_stops_it_and_keeps_the_weights_in_view(driver):
    driver.open_source(generate_dataset("xor", 80), **SMALL | PLAIN_DESCENT | {"epochs": 100_000})
    page = driver.navigate_to("train")
    driver.click_button("Go step by step")
    wait_for_step_count(driver, page, 0)
    driver.click_button("Step")
    wait_for_step_count(driver, page, 1)
    expected = page.session.network.with_value(WEIGHT, 2).ensemble.flatten_parameters()
    type_weight(driver, WEIGHT, 2)
    driver.wait_for_jobs()
    assert driver.context.jobs.find_job(JobKind.TRAIN) is None
    assert np.array_equal(driver.document.run.model.ensemble.flatten_parameters(), expected)


def test_error_surfaces_and_weight_plots_follow_the_selection_and_timeline(driver):
    page = train_and_open(driver)
    run, selector = driver.document.run, driver.find_widget("Plot")
    selector.select_value("path")
    driver.wait_for_jobs()
    assert len(page.curves.surface.path) == len(run.history.snapshots) and b"Path" in render_svg(
        page.curves.figure
    )
    selector.select_value("weights")
    assert "Click two lines" in driver.get_visible_text()
    for parameter in (WEIGHT, ParameterRef(0, 0, 2, 1)):
        click_diagram(driver, page, get_edge_point(page, parameter))
    assert page.curves.to_table().names[:2] == ("1.1 → A", "y → 1.3")
    selector.select_value("histogram")
    assert page.curves.to_table()["Number of weights"].values.sum() == sum(
        layer.weights.size for layer in run.model.ensemble.layers
    )
    selector.select_value("norm")
    QTest.keyClick(driver.find_widget("Timeline"), Qt.Key.Key_Home)
    initial_layers = run.model.ensemble.with_parameters(run.history.snapshots[0]).layers
    expected = sum(np.square(layer.weights).sum() for layer in initial_layers)
    assert page.curves.to_table()["Sum of squares"].values[[0, -1]] == pytest.approx([expected] * 2)


def test_wide_ensemble_is_zoomed_and_edited_by_member(driver):
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=60) for index in range(100)}
    table = build_dataset(columns | {"y": columns["x3"] + rng.normal(size=60)})
    page = train_and_open(driver, table, hidden=(64, 64), members=3, epochs=2, test="none")
    assert [len(layer.list_unit_positions()) for layer in page.diagram.drawing.layers[1:]] == [64, 64, 1]
    driver.find_widget("Member").setValue(3)
    click_diagram(driver, page, get_neuron_point(page, 1, 41))
    assert page.session.selection == ParameterRef(2, 1, 41)
    driver.click_button("Zoom into layer 2")
    layer = page.diagram.drawing.layers[2]
    assert not layer.tiles_per_row and layer.find_node(41) is not None and layer.radius > 12
    driver.click_button("Scroll layer 2 down")
    assert page.diagram.drawing.layers[2].unit_slice.start == layer.stop_index
    before = driver.document.run.model.ensemble.flatten_parameters()
    QTest.keyClick(driver.find_widget("Weight slider"), Qt.Key.Key_End)
    after = driver.document.run.model.ensemble
    assert after.layers[1].biases[2, 41] == 5 and (after.flatten_parameters() != before).sum() == 1


def test_line_width_depends_only_on_the_weight():
    assert compute_edge_widths(np.array([0, 0.25, -1, 4, 1e9])).tolist() == [0, 1, 2, 4, 5]
    assert compute_edge_widths(np.array([0.25])).tolist() == [1]
