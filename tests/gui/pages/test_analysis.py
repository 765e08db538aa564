import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from neurosim import api
from neurosim.core import progress
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.analysis.architecture_bound import ArchitectureBoundLabel
from neurosim.lipschitz import analysis as lipschitz

STEP_FUNCTION_COLUMNS = {"x": [0, 4, 5, 8], "d": [-1.0, -1.0, 1.0, 1.0]}


def open_regression_analysis(driver, columns, **settings):
    inputs = [name for name in columns if name != "d"]
    driver.open_source(api.prepare(columns, "d", task="numbers", inputs=inputs).dataset, **settings)
    return driver.navigate_to("analysis")


def make_line_with_outlier():
    x = np.linspace(0, 1, 40)
    return {"<b>x": x, "Row": x**2, "d": np.where(np.arange(40) == 16, 9, x)}


def wait_and_click(driver, text):
    """Click after waiting: a newly added button is laid out on the next event loop iteration."""
    driver.wait_for_jobs()
    driver.click_button(text)


def show_tab(driver, tab):
    bar = driver.page.tabs.tab_bar
    QTest.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(driver.page.tabs.indexOf(tab)).center())
    assert tab.isVisible()
    return tab


def test_excluding_outlier_row_is_undoable(driver):
    page = open_regression_analysis(driver, make_line_with_outlier())
    assert "Row 17 is in 20 of these 20 pairs" in driver.get_visible_text()
    view = page.overview.pairs.card.view
    assert view.table_model.table.names[:8] == ("Pair", "Row #", "Ratio", "‖Δf‖", "‖Δx‖", "d", "<b>x", "Row")
    view.selectRow(list(view.table_model.table["d"].values).index(9))
    driver.click_button("Leave out row 17")
    driver.wait_for_jobs()
    assert driver.project.dataset.excluded_rows == (16,)
    assert "Row 17" not in driver.get_visible_text()
    driver.press_keys("Ctrl+Z")
    driver.wait_for_jobs()
    assert "Row 17 is in 20" in driver.get_visible_text()


def test_conflicting_rows_are_reported_unless_within_tolerance(driver):
    page = open_regression_analysis(driver, {"x": [0, 1, 2, 1], "d": [0, 1, 2, 5]})
    assert "Rows 2 and 4 have the same inputs" in page.diagnostic_banner.label.text()
    wait_and_click(driver, "Show rows")
    assert page.conflicts.card.view.table_model.table["d"].values.tolist() == [1, 5]
    driver.type_text("Tolerance", "2")
    driver.wait_for_jobs()
    assert "No two training rows have the same inputs" in driver.get_visible_text()


def test_a_recoding_shows_the_constant_before_and_after(driver):
    tab = show_tab(driver, open_regression_analysis(driver, STEP_FUNCTION_COLUMNS, scaling="range").recoding)
    tab.method.select_value("ranges")
    driver.wait_for_jobs()
    assert "8 before recoding and 2 after" in driver.get_visible_text()
    tab.method.select_value("modular")
    driver.type_text("Periods", "3, 4")
    driver.wait_for_jobs()
    assert "8 before recoding and 3 after" in driver.get_visible_text()
    driver.type_text("Periods", "3, week")
    assert "Each period must be" in driver.message
    assert driver.project.settings.recodings[0].periods == (3, 4)
    tab.method.select_value("")
    assert driver.project.settings.recodings == ()


def test_analysis_is_cached_on_run(driver):
    driver.open_source("wine")
    driver.run_training(quick=True)
    page = driver.navigate_to("analysis")
    analysis = driver.document.run.lipschitz
    assert analysis.is_complete
    assert page.overview.comparison_plot.to_table()["To"].values[1] == analysis.network.upper_bound
    assert show_tab(driver, page.bounds).factors_card.view.table_model.table.row_count == 2
    assert "Validation" in show_tab(driver, page.bounds_history_tab).error_plot.to_table()["Series"].labels
    show_tab(driver, page.radii).card.view.selectRow(100)
    assert "enough to move any one of" in driver.get_visible_text()
    driver.navigate_to("start")
    driver.navigate_to("analysis")
    assert driver.document.run.lipschitz is analysis


def test_rows_beyond_budget_are_certified_on_request(driver, monkeypatch):
    monkeypatch.setattr(lipschitz, "_RADIUS_BUDGET", 0)
    driver.open_source("wine")
    driver.run_training(quick=True)
    show_tab(driver, driver.navigate_to("analysis").radii)
    assert "20 rows drawn at random" in driver.get_visible_text()
    initial_radii = driver.document.run.lipschitz.radii.values
    wait_and_click(driver, "Prove all rows")
    driver.wait_for_jobs()
    radii = driver.document.run.lipschitz.radii
    assert radii.is_refined.all()
    assert np.all(radii.values >= initial_radii)
    assert "Half of the rows" in driver.get_visible_text()


def test_edit_shows_current_data_analysis_beside_run_analysis(driver):
    open_regression_analysis(driver, make_line_with_outlier())
    driver.run_training(quick=True)
    page = driver.navigate_to("analysis")
    assert "smoother than the data" in driver.get_visible_text(page.diagnostic_banner)
    wait_and_click(driver, "Show rows")
    page.error_bound_tab.card.view.selectRow(
        list(page.error_bound_tab.card.view.table_model.table["d"].values).index(9)
    )
    driver.click_button("Leave out row 17")
    driver.wait_for_jobs()
    assert "From run 1" in driver.get_visible_text()
    assert (
        "Sample constant now"
        in show_tab(driver, page.overview).comparison_plot.to_table()["Lipschitz constant"].labels
    )


def test_stop_keeps_a_lower_bound_and_continue_finishes(driver, monkeypatch):
    monkeypatch.setattr(progress, "YIELD_SECONDS", 0)
    values = np.random.default_rng(0).normal(size=(21, 20_000))
    columns = {f"x{i}": column for i, column in enumerate(values[1:])} | {"d": values[0]}
    driver.open_source(api.read(columns), test="none")
    driver.context.navigation.navigate_to(PageKey.ANALYSIS)
    job = driver.context.jobs.foreground_job
    driver.wait_until(lambda: job.progress.partial is not None)
    driver.context.jobs.stop_job()
    driver.wait_for_jobs()
    assert "at least" in driver.page.diagnostic_banner.detail.text()
    wait_and_click(driver, "Continue")
    driver.wait_for_jobs()
    assert "at least" not in driver.get_visible_text()


def test_time_series_is_analyzed_on_lag_features(driver):
    page = open_regression_analysis(driver, {"d": np.sin(np.arange(80) / 3)}, forecast=True, lags=3)
    assert len(page.overview.pairs.card.view.table_model.table.columns) >= 7
    assert not page.overview.pairs.exclude_button.isVisible()
    driver.run_training(quick=True)
    driver.navigate_to("analysis")
    assert driver.document.run.lipschitz.is_complete


def test_unsupported_data_shows_error_message(driver):
    open_regression_analysis(driver, {"x": [1], "d": [2]})
    assert "Only 1 row" in driver.get_visible_text()


def test_architecture_bound_updates_with_hidden_size(driver):
    columns = {"x": [-1, 1, -1, -0.4], "y": [-1, -1, 1, 0.6], "d": [-1.0, 1, -1, 1]}
    page = open_regression_analysis(
        driver, columns, scaling="range", hidden=(1,), activation=("tanh",), weight_limit=1
    )
    bound_label = ArchitectureBoundLabel(driver.context)
    page.settings_layout.addWidget(bound_label)
    driver.wait_until(lambda: "No: an exact fit is impossible." in bound_label.label.text())
    assert "cannot pass 1.41" in bound_label.label.text()
    assert "The smallest width not ruled out is 2 neurons" in bound_label.label.text()
    driver.document.update_settings(hidden=(2,))
    driver.wait_for_jobs()
    assert "Possibly: an exact fit is not ruled out." in bound_label.label.text()
    assert "2.83, and the sample constant is 2.77" in bound_label.label.text()
