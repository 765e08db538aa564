from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt

import neurosim
from neurosim.data.editing import build_dataset
from neurosim.plots.time_series import _decimate_series

SAMPLES = Path(__file__).parents[2] / "samples" / "series"


def test_forecast_is_enabled_trained_plotted_and_exported(driver):
    driver.open_source("sunspots")
    page = driver.navigate_to("forecast")
    driver.click_button("Turn forecasting on")
    driver.wait_for_jobs()
    assert '"year" runs from 1700 to 1979' in driver.get_visible_text()
    driver.type_text("Past values", "12")
    driver.run_training(quick=True)
    assert driver.page is page and "average relative variance" in driver.get_visible_text()

    page.horizon_spin_box.setValue(5)
    driver.type_text("Range coverage", "0.8")
    driver.wait_for_jobs()
    plot_table = page.plot.to_table()
    assert {"History", "Tested, one step ahead", "Forecast", "80% range, to"} <= set(
        plot_table["Series"].labels
    )
    driver.click_button("All")
    assert page.plot.to_table()["year"].values.min() == 1700 < plot_table["year"].values.min()
    output_path = driver.stub_file_dialog(driver.directory / "ahead.csv")
    driver.click_button("Export the forecast…")
    driver.wait_for_jobs()
    assert [line[:4] for line in output_path.read_text().splitlines()[1:]] == [
        str(year) for year in range(1980, 1985)
    ]

    driver.type_text("Past values", "6")
    assert "Past values changed from 12 to 6" in driver.get_visible_text()


def test_series_repairs_and_exogenous_features_are_shown(driver):
    rng, days = np.random.default_rng(0), np.arange("2024-01-01", 60, dtype="datetime64[D]")
    columns = {"day": np.delete(days, 9)[::-1], "price": rng.random(59), "sold": rng.random(59)}
    driver.open_source(build_dataset(columns), forecast=True)
    page = driver.navigate_to("forecast")
    assert "sorted" in driver.get_visible_text() and "without a row (2024-01-10)" in driver.get_visible_text()
    inputs = page.columns_panel.input_list
    assert [inputs.item(row).text() for row in range(inputs.count())] == ["price"]
    inputs.item(0).setCheckState(Qt.CheckState.Unchecked)
    assert not driver.run_training(quick=True).series.layout.inputs
    driver.click_button("2 repairs")
    assert "without a row (2024-01-10)" in driver.get_visible_text()


def open_sample(driver, name):
    driver.open_source(neurosim.read(SAMPLES / f"{name}.csv"), forecast=True)
    return driver.navigate_to("forecast")


def get_predicted_values(driver):
    driver.wait_for_jobs()
    return driver.page.table.view.table_model.table["predicted_sales"].values.tolist()


def test_ambiguous_table_is_answered_in_one_click(driver):
    open_sample(driver, "orders")
    assert "summed or averaged?" in driver.get_visible_text()
    driver.click_button("Sum them")
    driver.wait_for_jobs()
    assert driver.project.settings.aggregate == "sum" and "were summed" in driver.get_visible_text()


def test_training_from_another_page_asks_the_question(driver):
    driver.open_source(neurosim.read(SAMPLES / "intermittent_nozero.csv"), forecast=True, members=1, epochs=2)
    driver.press_keys("Ctrl+Return")
    driver.wait_for_jobs()
    driver.click_button("It was zero")
    driver.wait_for_jobs()
    assert driver.project.current_run.series.layout.is_absent_zero


def test_each_series_and_the_total_can_be_shown(driver):
    page = open_sample(driver, "two_shops")
    assert page.columns_panel.series_selector.currentText() == "Automatic (shop)"
    driver.run_training(quick=True)
    driver.wait_for_jobs()
    for index, expected in ((-1, 3080), (0, 280), (1, 2800)):
        page.series_selector.select_value(index)
        plotted = page.plot.to_table()
        is_forecast = plotted["Series"].values == plotted["Series"].labels.index("Forecast")
        assert plotted["sales"].values[is_forecast][0] == pytest.approx(expected, rel=0.04)
    assert page.series_table.view.table_model.table["Series"].labels == ("north", "south", "Total")
    page.horizon_spin_box.setValue(3)
    assert len(get_predicted_values(driver)) == 9 and "up to 3 steps ahead" in driver.get_visible_text()
    assert not driver.project.list_changes()


def test_planned_values_are_typed_pasted_and_loaded(driver):
    page = open_sample(driver, "promotion")
    driver.run_training(quick=True, horizon=4)
    driver.wait_for_jobs()
    page.tabs.setCurrentWidget(editor := page.plan_editor)
    editor.sheet.item(0, 0).setText("1")
    assert get_predicted_values(driver) == pytest.approx([180, 100, 100, 100], abs=3)
    editor.sheet.setCurrentCell(2, 0)
    driver.paste_text("1\n1\n")
    assert get_predicted_values(driver) == pytest.approx([180, 100, 180, 180], abs=3)
    driver.drop_file(SAMPLES / "promotion_plan.csv")
    assert get_predicted_values(driver) == pytest.approx([100, 180, 100, 180], abs=3)
    editor.sheet.item(0, 0).setText("soon")
    driver.wait_for_jobs()
    assert "The planned values are not used" in driver.get_visible_text()

    page.columns_panel.known_list.item(0).setCheckState(Qt.CheckState.Unchecked)
    assert driver.project.settings.known_input == ()


def test_categorical_target_shows_error_message(driver):
    driver.open_source("iris", forecast=True)
    driver.navigate_to("forecast")
    assert "Only numbers can be forecast" in driver.get_visible_text()


def test_downsampling_preserves_extrema():
    values = np.random.default_rng(0).standard_normal(100_001)
    times, downsampled = _decimate_series(np.arange(len(values)), values)
    assert len(downsampled) <= 4002 and (downsampled.min(), downsampled.max()) == (values.min(), values.max())
    assert (np.diff(times) > 0).all()
