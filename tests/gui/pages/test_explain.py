import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from neurosim import api
from neurosim.gui.page_registry import PAGES
from neurosim.pruning import paths as pruning_paths
from tests.inspection.cases import FAST_SETTINGS, make_mixed_columns, train_case


@pytest.fixture(autouse=True)
def fast_pruning(monkeypatch):
    monkeypatch.setattr(pruning_paths, "_DISTILLATION_STEP_COUNT", 40)
    monkeypatch.setattr(pruning_paths, "_RETRAINING_STEP_COUNT", 10)


def open_explain_page(driver, project, tab=None):
    driver.document.open_project(project)
    page = driver.navigate_to("explain")
    if tab:
        click_and_wait(driver, tab)
    return page


def click_and_wait(driver, text):
    driver.wait_for_jobs()
    driver.click_button(text)
    driver.wait_for_jobs()


def test_without_a_run_the_page_offers_to_train(driver):
    driver.open_source("iris", **FAST_SETTINGS)
    page = driver.navigate_to("explain")
    assert "Train a network to see which inputs matter." in driver.get_visible_text()
    click_and_wait(driver, "Train & test")
    assert "matters most" in driver.get_visible_text()
    assert sorted(page.importance.plot.to_table()["Input"].labels) == sorted(
        driver.project.dataset.table.names[:4]
    )


def test_retraining_excludes_checked_inputs_and_is_undoable(driver):
    view = open_explain_page(driver, train_case("two targets")).importance
    view.target.select_value(1)
    assert "RMSE of z" in driver.get_visible_text()
    for item in map(view.inputs.item, range(view.inputs.count())):
        item.setCheckState(Qt.CheckState.Checked)
    assert not view.retrain.isEnabled()
    view.inputs.item(0).setCheckState(Qt.CheckState.Unchecked)
    click_and_wait(driver, "Retrain without these")
    assert driver.document.run.importance.columns == ("Вес, кг",)
    driver.document.undo_edit()
    driver.document.undo_edit()
    assert len(driver.project.experiment.inputs) == 5 and driver.document.run.number == 1


def test_too_few_rows_show_error_messages(driver):
    open_explain_page(
        driver,
        api.train({"x": np.arange(6.0), "y": np.arange(6.0) ** 1.5}, "y", test="none", **FAST_SETTINGS),
    )
    assert "at least 10 rows" in driver.get_visible_text()
    click_and_wait(driver, "Simplify")
    assert "at least 20 training rows" in driver.get_visible_text()
    click_and_wait(driver, "What if")
    assert "The model predicts y" in driver.get_visible_text()


def test_what_if_updates_from_slider_combo_box_and_text_input(driver):
    project = train_case("number")
    view = open_explain_page(driver, project, "What if").what_if
    click_and_wait(driver, "A row")
    view.row_number.setValue(8)
    row = {name: values[7:8] for name, values in make_mixed_columns().items()}

    def assert_predictions_match(changes):
        row.update({name: [value] for name, value in changes.items()})
        assert view.state.get_predictions() == pytest.approx(api.predict(project, row).values, abs=0.01)

    assert_predictions_match({})
    QTest.keyClick(view.feature_controls[0].slider, Qt.Key.Key_End)
    assert_predictions_match({"Вес, кг": float(view.feature_controls[0].field.text())})
    assert "is outside the training range" in driver.get_visible_text()
    view.feature_controls[2].field.setCurrentText("<b>x")
    driver.type_text("Value of when", "2021-03-04")
    driver.type_text("Value of n1", "")
    assert_predictions_match({"colour]": "<b>x", "when": "2021-03-04", "n1": np.nan})
    assert view.plot.figure.title == "Response to n1"
    driver.type_text("Value of noise", "much")
    assert "much" in driver.message
    assert_predictions_match({})
    driver.window.grab()

    prediction = view.state.get_predictions()[0]
    click_and_wait(driver, "Why this answer?")
    assert "for your row" in driver.get_visible_text()
    assert driver.page.shapley.plot.to_table()["Answer so far"].values[-1] == pytest.approx(
        prediction[0], abs=0.01
    )


@pytest.mark.parametrize("case", ["number", "pairwise"])
def test_a_click_on_the_surface_moves_both_inputs(driver, case):
    view = open_explain_page(driver, train_case(case), "What if").what_if
    click_and_wait(driver, "Surface")
    view.x_selector.select_value(0)
    view.y_selector.select_value(2)
    driver.click_plot(view.plot, 7010, 1)
    assert float(view.feature_controls[0].field.text()) == pytest.approx(7010, abs=0.6)
    assert view.feature_controls[2].field.currentText() == 'a"b'
    assert view.plot.to_table().names[:2] == ("Вес, кг", "colour]")
    view.y_selector.select_value(0)
    assert "two different inputs" in driver.get_visible_text()


def test_feature_list_is_filtered_by_name(driver):
    cells = np.random.default_rng(0).normal(size=(46, 30))
    project = api.train({f"x{index}": values for index, values in enumerate(cells)}, "x45", **FAST_SETTINGS)
    view = open_explain_page(driver, project, "What if").what_if
    assert "And 15 more inputs" in driver.get_visible_text()
    driver.type_text("Find an input", "X44")
    assert list(view.feature_controls) == [44]
    click_and_wait(driver, "One row")
    assert driver.page.shapley.plot.to_table().row_count == 46


def test_shapley_view_defaults_to_predicted_class(driver):
    project = train_case("wta")
    view = open_explain_page(driver, project, "One row").shapley
    view.row_number.setValue(12)
    driver.wait_for_jobs()
    outputs = project.get_run().model.predict(project.dataset.table)[11]
    assert (
        f'Probability of kind = "{project.get_run().model.target.labels[outputs.argmax()]}"'
        in driver.get_visible_text()
    )
    assert "for row 12" in driver.get_visible_text()
    probabilities = project.get_run().model.target.compute_scores(outputs[None])
    assert view.plot.to_table()["Answer so far"].values[-1] == pytest.approx(probabilities.max())


def test_pruned_candidate_is_selected_copied_and_added_as_run(driver):
    view = open_explain_page(driver, train_case("number", test="holdout"), "Simplify").simplify
    click_and_wait(driver, "Start simplifying")
    pruning_result = driver.document.run.pruning_result
    assert (
        view.sizes.currentIndex() == pruning_result.suggested_index
        and "within your tolerance" in driver.get_visible_text()
    )
    QTest.keyClick(view.tolerance, Qt.Key.Key_End)
    assert view.sizes.currentIndex() > pruning_result.suggested_index
    candidate = pruning_result.candidates[-1]
    driver.click_plot(view.plot, candidate.parameter_count, candidate.error * pruning_result.error_scale)
    assert "beyond your tolerance" in driver.get_visible_text()
    click_and_wait(driver, "Copy the formula")
    formula_text = QApplication.clipboard().text()
    assert formula_text.startswith("y = ") and "[Вес, кг]" in formula_text

    click_and_wait(driver, "Keep as a new run")
    assert (
        driver.document.run.pruning_provenance.parameter_count == 2
        and view.formula.toPlainText() == formula_text
    )
    assert (
        "training again gives the full network" in driver.get_visible_text()
        and "Linear baseline" in driver.get_visible_text()
    )
    for tab in ("Importance", "What if", "One row"):
        click_and_wait(driver, tab)
        assert "Вес, кг" in driver.get_visible_text()
    for key in PAGES.keys() - {"start", "compare"}:
        driver.navigate_to(key)
        driver.window.grab()
    driver.navigate_to("explain")
    click_and_wait(driver, "Simplify")
    click_and_wait(driver, "Back to Run 1")
    assert view.plot.isVisible()


def test_stopped_pruning_yields_usable_candidates(driver, monkeypatch):
    monkeypatch.setattr(pruning_paths, "_RETRAINING_STEP_COUNT", 400)
    view = open_explain_page(driver, train_case("wta", test="holdout"), "Simplify").simplify
    driver.click_button("Start simplifying")
    driver.wait_until(view.plot.isVisible)
    driver.context.jobs.stop_job()
    driver.wait_for_jobs()
    assert "Stopped early" in driver.get_visible_text()
    click_and_wait(driver, "Keep as a new run")
    assert driver.document.run.pruning_provenance.parent_run_number == 1


def test_a_forecast_is_explained_but_not_simplified(driver):
    driver.open_source("sunspots", forecast=True)
    driver.run_training(quick=True)
    page = driver.navigate_to("explain")
    assert "only corrects" in driver.get_visible_text() and not page.importance.retrain.isVisible()
    for tab, expected_text in (("What if", "predicts"), ("One row", "on average"), ("Simplify", "cannot be")):
        click_and_wait(driver, tab)
        assert expected_text in driver.get_visible_text()


def test_small_window_limits_importance_bar_count(driver):
    driver.open_source("heart_disease")
    driver.run_training(quick=True)
    plot = driver.navigate_to("explain").importance.plot
    assert "each input" in plot.figure.title
    driver.window.resize(1024, 540)
    driver.wait_until(lambda: "of 13 inputs" in plot.figure.title, timeout_seconds=5)
    assert plot.to_table().row_count == 13


def test_small_window_does_not_clip_pruning_view(driver):
    driver.open_source("iris")
    driver.run_training(quick=True)
    page = driver.navigate_to("explain")
    driver.window.resize(1024, 540)
    for button in ("Simplify", "Start simplifying"):
        driver.click_button(button)
        driver.wait_for_jobs()
    assert page.simplify.add_run_button.visibleRegion().boundingRect() == page.simplify.add_run_button.rect()
