import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from neurosim.data.editing import build_dataset
from neurosim.gui.canvas.network_layout import aggregate_edge_weights
from neurosim.gui.theme import get_theme


def click_and_get_hidden_sizes(driver, button):
    driver.click_button(button)
    driver.wait_for_jobs()
    return driver.project.settings.hidden


def test_layers_and_neurons_are_edited_on_the_diagram(driver):
    driver.open_source("iris", hidden=(5,), members=1)
    driver.navigate_to("network")
    assert "43 weights for 150 rows." in driver.get_visible_text()
    assert click_and_get_hidden_sizes(driver, "Add a neuron to layer 1") == (6,)
    assert "51 weights for 150 rows." in driver.get_visible_text()
    assert click_and_get_hidden_sizes(driver, "Add a layer after layer 1") == (6, 6)
    assert click_and_get_hidden_sizes(driver, "Remove a neuron from layer 2") == (6, 5)
    driver.find_widget("Activation of layer 2").select_value("relu")
    assert click_and_get_hidden_sizes(driver, "Add a layer after the inputs") == (6, 6, 5)
    assert driver.project.settings.activation == ("silu", "silu", "relu")
    click_and_get_hidden_sizes(driver, "Remove layer 1")
    assert click_and_get_hidden_sizes(driver, "Remove layer 1") == (5,)
    assert driver.project.settings.activation == ("relu",)
    assert click_and_get_hidden_sizes(driver, "Remove layer 1") == ()
    assert "15 weights" in driver.get_visible_text()
    driver.press_keys("Ctrl+Z")
    driver.wait_for_jobs()
    assert driver.find_widget("Neurons in layer 1").value() == 5


def test_rapid_clicks_are_all_applied(driver):
    driver.open_source("iris", hidden=(9, 64))
    driver.navigate_to("network")
    for _ in range(3):
        driver.click_button("Add a neuron to layer 2")
    driver.wait_for_jobs()
    assert driver.project.settings.hidden == (9, 67)


def test_all_controls_are_keyboard_accessible(driver):
    driver.open_source("iris", hidden=(3,))
    page = driver.navigate_to("network")
    driver.find_widget("Export…").setFocus()
    names = []
    for _ in range(8):
        driver.press_keys("Tab")
        names.append(QApplication.focusWidget().accessibleName())
    assert names == [
        "Add a layer after the inputs",
        "Remove layer 1",
        "Add a layer after layer 1",
        "Remove a neuron from layer 1",
        "Neurons in layer 1",
        "Add a neuron to layer 1",
        "Activation of layer 1",
        "Activation of the outputs",
    ]
    driver.find_widget("Neurons in layer 1").setFocus()
    driver.press_keys("Up")
    assert driver.project.settings.hidden == (4,)
    driver.find_widget("Remove layer 1").setFocus()
    driver.press_keys("Space")
    driver.wait_for_jobs()
    assert driver.project.settings.hidden == ()
    assert page.diagram.isAncestorOf(QApplication.focusWidget())


def test_presets_apply_and_deselect_on_edit(driver):
    driver.open_source("iris")
    page = driver.navigate_to("network")
    assert page.presets.value == "recommended"
    assert click_and_get_hidden_sizes(driver, "Classic") == (8,)
    assert page.diagram.network_summary.architecture.activations == ("tanh", "softmax")
    click_and_get_hidden_sizes(driver, "Add a neuron to layer 1")
    assert page.presets.value is None
    assert click_and_get_hidden_sizes(driver, "Linear") == ()


def test_diagram_labels_inputs_and_groups_categories_and_wide_layers(driver):
    driver.open_source("penguins", hidden=(4, 100))
    inputs, narrow, wide, outputs = driver.navigate_to("network").diagram.drawing.layers
    assert dict(zip(inputs.names, inputs.unit_counts, strict=True))["island"] == 3
    assert outputs.names == ("Adelie", "Chinstrap", "Gentoo")
    assert (len(narrow.y), narrow.tiles_per_row) == (4, 0)
    assert wide.tiles_per_row and wide.unit_counts.sum() == 100


def test_excess_inputs_are_grouped(driver):
    driver.open_source("digits")
    inputs = driver.navigate_to("network").diagram.drawing.layers[0]
    assert inputs.names[-1] == f"{len(driver.project.experiment.inputs) - len(inputs.names) + 1} more"


def test_group_edge_uses_largest_magnitude_weight(driver):
    driver.open_source("penguins", hidden=(100,))
    source_layer, target_layer, _ = driver.navigate_to("network").diagram.drawing.layers
    weights = np.random.default_rng(0).normal(size=(source_layer.size, target_layer.size))
    expected = [
        [max(block.ravel(), key=abs) for block in np.split(row_block, target_layer.start_indices[1:], axis=1)]
        for row_block in np.split(weights, source_layer.start_indices[1:])
    ]
    np.testing.assert_array_equal(aggregate_edge_weights(weights, source_layer, target_layer), expected)


@pytest.mark.parametrize(("slope", "color"), [(1, "training"), (-1, "validation")])
def test_edge_color_encodes_weight_sign(driver, slope, color):
    x = np.linspace(0, 1, 40) ** 2
    driver.open_source(build_dataset({"x": x, "y": slope * x}), hidden=(), members=1, test="none", epochs=30)
    driver.run_training()
    diagram = driver.navigate_to("network").diagram
    (first, last), image = diagram.drawing.layers, diagram.grab().toImage()
    edge_pixels = [image.pixelColor(x, int(first.y[0])) for x in range(int(first.x) + 30, int(last.x) - 30)]
    hue = max(edge_pixels, key=lambda pixel: pixel.saturation()).hue()
    assert hue == pytest.approx(QColor(getattr(get_theme().colors, color)).hue(), abs=5)


def test_weight_table_shows_selected_member(driver, tmp_path):
    driver.open_source("iris")
    run = driver.run_training(quick=True, members=2)
    page = driver.navigate_to("network")
    driver.click_button("Advanced")
    driver.find_widget("Member drawn").setValue(2)
    assert "Run 1 · member 2 of 2" in driver.get_visible_text()
    driver.stub_file_dialog(tmp_path / "network.svg")
    driver.click_button("Export…")
    assert all(text in (tmp_path / "network.svg").read_text("utf-8") for text in ("virginica", "4 SiLU"))
    driver.click_button("Weight table")
    table = page.card.table_view.table_model.table
    weights = {
        (table["From"].format_cell(r), table["To"].format_cell(r)): table["Weight"].values[r]
        for r in range(table.row_count)
    }
    first, last = run.model.ensemble.layers
    assert len(weights) == 35
    assert weights["sepal_width_cm", "Neuron 1.3"] == first.weights[1, 1, 2]
    assert weights["(bias)", "virginica"] == last.biases[1, 2]


def test_edited_architecture_hides_stale_weights(driver):
    driver.open_source("iris")
    driver.run_training(quick=True)
    page = driver.navigate_to("network")
    click_and_get_hidden_sizes(driver, "Add a neuron to layer 1")
    assert page.diagram.network_summary.ensemble is None
    assert "Hidden neurons changed from 4 to 5" in driver.get_visible_text()
    click_and_get_hidden_sizes(driver, "Revert")
    assert page.diagram.network_summary.ensemble is driver.document.run.model.ensemble


def test_weights_update_during_training(driver):
    driver.open_source("iris", hidden=(4,), members=1, epochs=100_000, test="none", check_every=20)
    diagram = driver.navigate_to("network").diagram
    # On a busy machine, the Train & test button would first ask to confirm the long run.
    driver.context.training.start_training(skip_duration_check=True)
    driver.wait_until(lambda: diagram.network_summary.ensemble is not None)
    first = diagram.network_summary.ensemble.flatten_parameters()
    driver.wait_until(lambda: (diagram.network_summary.ensemble.flatten_parameters() != first).any())
    assert "Training · epoch" in driver.get_visible_text()
    driver.context.jobs.stop_job()
    driver.wait_for_jobs()
    assert diagram.network_summary.ensemble is driver.document.run.model.ensemble


def test_node_tooltip_escapes_html(driver):
    driver.open_source(build_dataset({"<b>R&D": np.sqrt(np.arange(30)), "y": np.sin(np.arange(30))}))
    diagram = driver.navigate_to("network").diagram
    inputs = diagram.drawing.layers[0]
    QTest.mousePress(diagram, Qt.MouseButton.LeftButton, pos=QPoint(1, 1))
    QTest.mouseMove(diagram, QPoint(round(inputs.x), round(inputs.y[0])))
    QTest.mouseRelease(diagram, Qt.MouseButton.LeftButton)
    assert "&lt;b&gt;R&amp;D" in diagram.toolTip()


def test_architecture_bound_uses_weight_limit(driver):
    driver.open_source("iris", hidden=(3,), activation=("tanh",), output_activation="tanh", weight_limit=0.5)
    driver.navigate_to("network")
    # 0.5·√(4·3) for the first layer, times 0.5·√(3·3) for the second.
    driver.wait_until(lambda: "cannot pass 2.6," in driver.get_visible_text(), timeout_seconds=20)
    click_and_get_hidden_sizes(driver, "Remove a neuron from layer 1")
    driver.wait_until(lambda: "cannot pass 1.73," in driver.get_visible_text(), timeout_seconds=20)


def test_invalid_network_shows_error_message(driver):
    driver.open_source("iris", hidden=(4096, 4096))
    driver.navigate_to("network")
    assert "the limit is 10,000,000" in driver.get_visible_text()
    driver.stub_question_dialog("Don't save")
    driver.open_source(build_dataset({"y": np.sqrt(np.arange(60))}), forecast=False)
    page = driver.navigate_to("network")
    assert "No column is an input" in driver.get_visible_text()
    driver.document.update_settings(forecast=True, lags=3, hidden=(2,))
    driver.wait_for_jobs()
    assert len(page.diagram.drawing.layers[0].names) >= 3
