import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from neurosim.core.files import get_resource_path
from neurosim.data.editing import build_dataset
from neurosim.data.samples import generate_dataset
from neurosim.gui.canvas.rendering import render_svg
from neurosim.plots.learning_curves import build_curve_comparison_figure

LONG_RUNNING_SETTINGS = {"hidden": (4,), "members": 1, "epochs": 1_000_000, "check_every": 5, "test": "none"}


def get_plotted_epochs(page):
    return page.curves.to_table()["Epoch"].values.tolist() if page.curves.figure else []


def test_step_continue_pause_and_stop(driver):
    driver.open_source(generate_dataset("xor"), **LONG_RUNNING_SETTINGS)
    page = driver.navigate_to("train")
    driver.click_button("Go step by step")
    driver.wait_until(lambda: get_plotted_epochs(page) and page.fit.figure)
    before = get_plotted_epochs(page)
    assert f"Paused at epoch {get_plotted_epochs(page)[-1]:.0f}." in driver.get_visible_text()
    driver.click_button("Play")
    driver.wait_until(lambda: len(get_plotted_epochs(page)) > len(before) + 3)
    driver.click_button("Pause")
    assert driver.context.jobs.foreground_job.is_paused
    driver.click_button("Stop")
    driver.wait_for_jobs()
    assert "Stopped at epoch" in driver.get_visible_text()
    assert get_plotted_epochs(page) == driver.document.run.history.epochs.tolist()


def test_curves_mark_restored_epoch_on_linear_and_log_axes(driver):
    driver.open_source("iris")
    history = driver.run_training(quick=True).history
    page = driver.navigate_to("train")
    np.testing.assert_array_equal(
        page.curves.to_table()["Validation error"].values, history.validation_losses
    )
    assert f"Kept: epoch {np.ceil(history.restored_epoch):.0f}".encode() in render_svg(page.curves.figure)
    assert page.curves.canvas.view_box.viewRange()[1][0] == 0
    driver.click_button("Logarithmic axis")
    page.curves.canvas.grab()
    low, high = page.curves.canvas.view_box.viewRange()[1]
    assert (
        low <= np.log10(history.training_losses.min()) < np.log10(history.training_losses.max()) <= high < 1
    )


def test_runs_are_overlaid(driver):
    driver.open_source("iris")
    runs = [driver.run_training(quick=True), driver.run_training(early_stopping="off")]
    svg = render_svg(build_curve_comparison_figure(runs)).decode()
    assert all(name in svg.lower() for name in ("run 1", "run 2", "validation"))
    assert "validation" not in render_svg(build_curve_comparison_figure(runs[1:])).decode().lower()


def test_a_drag_of_the_decay_slider_is_one_undo_step(driver):
    driver.open_source("iris")
    driver.navigate_to("train")
    slider = driver.find_widget("Flexible or smooth")
    slider.setSliderDown(True)
    for tick in (6, 12, 18):
        slider.setValue(tick)
    slider.setSliderDown(False)
    assert driver.project.settings.weight_decay == 0.001
    assert driver.find_widget("Weight decay").text() == "0.001"
    driver.press_keys("Ctrl+Z")
    assert driver.project.settings.weight_decay is None
    assert slider.value() == 0


def test_only_applicable_settings_are_shown(driver):
    driver.open_source("iris")
    page = driver.navigate_to("train")
    driver.click_button("Balance classes")
    assert driver.project.settings.balance_classes
    driver.click_button("Advanced")
    optimizer = driver.find_widget("Optimizer")
    assert not optimizer.model().item(optimizer.findText("Levenberg–Marquardt")).isEnabled()
    assert "suits networks of up to 1,500 weights" in driver.get_visible_text()
    assert not page.settings.fields["momentum"].isVisible()
    optimizer.select_value("gradient")
    assert page.settings.fields["momentum"].isVisible()


def test_automatic_settings_show_the_values_that_training_uses(driver):
    driver.open_source("iris", hidden=(4,), members=1, test="holdout", optimizer="gradient", momentum=0.8)
    page = driver.navigate_to("train")
    placeholders = {
        name: driver.find_widget(name).placeholderText() for name in ("Learning rate", "Epoch limit")
    }
    driver.click_button("Go step by step")
    driver.wait_until(lambda: page.session.source is not None)
    position = page.session.source.position
    epoch_count = int(np.ceil(position.total_step_count / position.steps_per_epoch))
    assert placeholders == {
        "Learning rate": "Automatic (peak 0.2)",
        "Epoch limit": f"Automatic ({epoch_count:,})",
    }


def test_response_surface_uses_selected_axes_and_selects_rows(driver):
    driver.open_source("iris")
    driver.run_training(quick=True)
    page = driver.navigate_to("train")
    fit, card = page.fit, page.diagram_card
    assert (card.x_selector.value, card.y_selector.value) == ("petal_length_cm", "petal_width_cm")
    assert "2 other inputs held" in driver.get_visible_text()
    card.x_selector.select_value("petal_width_cm")
    driver.wait_for_jobs()
    assert (fit.response_surface.x_axis.name, fit.response_surface.y_axis.name) == (
        "petal_width_cm",
        "petal_length_cm",
    )
    driver.click_plot(fit, 2.3, 6.9)
    assert driver.window.rows_card.view.get_displayed_rows().tolist() == [118]
    card.y_selector.select_value("species")
    driver.wait_for_jobs()
    assert fit.response_surface.y_axis is None
    assert set(fit.to_table().names) == {"petal_width_cm", "Predicted species"}


def test_undecodable_regions_are_labeled(driver):
    driver.open_source(get_resource_path("projects", "interpreters.h5"))
    assert b"no answer" in render_svg(driver.navigate_to("train").fit.figure)


def test_first_replay_snapshot_is_untrained_network(driver):
    driver.open_source(generate_dataset("sine"))
    driver.run_training(quick=True, epochs=60)
    page = driver.navigate_to("train")
    assert np.ptp(page.fit.response_surface.predictions) > 0.5
    QTest.keyClick(driver.find_widget("Timeline"), Qt.Key.Key_Home)
    driver.wait_for_jobs()
    assert np.ptp(page.fit.response_surface.predictions) == 0
    assert page.training_controls.epoch_label.text() == "Epoch 0"


def test_replay_starts_at_restored_epoch_in_epoch_order(driver):
    driver.open_source("heart_disease")
    driver.run_training(quick=True, hidden=(30,), epochs=60)
    page, timeline = driver.navigate_to("train"), driver.find_widget("Timeline")
    restored_epoch = driver.document.run.history.restored_epoch
    QTest.keyClick(timeline, Qt.Key.Key_Right)
    QTest.keyClick(timeline, Qt.Key.Key_Left)
    assert page.session.epoch == restored_epoch and page.training_controls.epoch_label.text().endswith(
        "(kept)"
    )
    QTest.keyClick(timeline, Qt.Key.Key_End)
    assert page.session.epoch > restored_epoch and "kept" not in page.training_controls.epoch_label.text()


def test_diverged_run_with_only_categorical_inputs_is_plotted(driver):
    rng = np.random.default_rng(0)
    kinds, sizes = rng.choice(list("abc"), 60), rng.choice(["<s>", "{l}"], 60)
    columns = {"kind": kinds, "size": sizes, "y": (kinds == "a") + rng.normal(size=60)}
    driver.open_source(build_dataset(columns))
    driver.run_training(quick=True, optimizer="gradient", learning_rate=1e6)
    page = driver.navigate_to("train")
    assert "Training became unstable" in driver.get_visible_text()
    assert page.fit.to_table().row_count == 6
    assert not page.grab().isNull()
