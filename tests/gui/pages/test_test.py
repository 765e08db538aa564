import numpy as np
import pytest

from neurosim.data.editing import build_dataset
from tests.gui.driver import get_sample_path


def test_a_click_on_a_confusion_cell_lists_its_rows(driver):
    driver.open_source("iris")
    run = driver.run_training(quick=True)
    driver.click_plot(driver.page.plots[0], 2, 2)
    correct_rows = run.out_of_fold.rows[(run.test_targets == 2) & (run.test_errors == 0)]
    assert sorted(driver.window.rows_card.view.get_displayed_rows().tolist()) == sorted(correct_rows)


@pytest.mark.parametrize(
    ("table", "views"),
    [
        ("heart_disease", ["Scores", "Classes", "Measures"]),
        ("diabetes_progression", ["Scores", "Measures"]),
    ],
)
def test_every_score_has_an_interval(driver, table, views):
    driver.open_source(table)
    driver.run_training(quick=True, test="repeated", repeats=2)
    for view in views:
        driver.click_button(view)
        driver.wait_for_jobs()
        displayed_table = driver.page.table.view.get_displayed_table()
        assert " to " in (displayed_table.find_column("Network") or displayed_table["F1"]).format_cell(0)
    driver.click_button("Rows")
    driver.wait_for_jobs()
    run = driver.document.run
    assert driver.page.table.view.get_displayed_table().row_count == len(np.unique(run.out_of_fold.rows))


def test_curves_use_selected_class(driver):
    driver.open_source("iris")
    driver.run_training(quick=True, interpreter="sign")
    driver.click_button("Curves")
    driver.page.output_selector.select_value("virginica")
    driver.wait_for_jobs()
    for kind in ("ROC", "Lift", "Calibration"):
        driver.click_button(kind)
        driver.wait_for_jobs()
        assert driver.page.plots[0].figure.title == f'{kind} of "virginica"'


def test_untested_run_shows_placeholder(driver):
    driver.open_source("iris")
    driver.run_training(quick=True, test="none")
    driver.navigate_to("test")
    assert "This run has no test to show" in driver.get_visible_text()


def test_a_test_file_is_chosen_and_used(driver, tmp_path):
    driver.open_source("iris", test="file")
    driver.navigate_to("test")
    assert "Choose the test file" in driver.get_visible_text()
    header = get_sample_path("iris").read_text(encoding="utf-8").splitlines()[0]
    lines = [f"5.{index}1,3.0,1.4,0.2,setosa" for index in range(10)]
    driver.stub_file_dialog(tmp_path / "later.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
    driver.click_button("Choose test file…")
    driver.wait_for_jobs()
    assert driver.run_training(quick=True).out_of_fold.rows.tolist() == list(range(150, 160))
    assert "a separate file" in driver.get_visible_text()


def test_new_split_seed_marks_run_stale_and_invalid_fold_count_is_reported(driver):
    driver.open_source(build_dataset({"x": np.linspace(0, 1, 20), "<b>y": ["a", "b"] * 10}))
    driver.run_training(quick=True)
    driver.click_button("New splits")
    assert "From run 1. Split seed changed" in driver.get_visible_text()
    driver.document.update_settings(folds=21)
    driver.wait_for_jobs()
    assert "21 folds need 21 rows" in driver.get_visible_text()


def test_interpreter_page_sets_regression_coverage(driver):
    driver.open_source("diabetes_progression")
    driver.run_training(quick=True)
    driver.navigate_to("interpreter")
    driver.type_text("Range coverage", "0.5")
    driver.wait_for_jobs()
    assert "50% of the time" in driver.get_visible_text()
    assert driver.project.list_changes() == ()


def test_confusion_matrix_uses_full_width_for_many_classes(driver):
    driver.open_source("digits")
    driver.run_training(quick=True, epochs=2)
    driver.wait_for_jobs()
    assert [plot.figure.title for plot in driver.page.plots if plot.isVisible()] == ["Confusion matrix"]


def test_method_combo_box_lists_only_test_methods(driver):
    driver.open_source("iris")
    driver.navigate_to("test")
    methods = driver.find_widget("Test method")
    assert [methods.itemText(index) for index in range(2)] == ["Automatic (K-fold)", "Hold-out"]


def test_randomly_split_time_series_suggests_forecasting(driver):
    days = np.datetime64("2020-01-01") + np.arange(60).astype("timedelta64[D]")
    driver.open_source(build_dataset({"day": days.astype(str), "sales": np.sqrt(np.arange(60))}))
    driver.run_training(quick=True)
    driver.click_button("Forecast instead")
    driver.wait_for_jobs()
    assert driver.context.navigation.page_key == "forecast" and driver.document.run.series is not None


def show_table(driver, view):
    driver.click_button(view)
    driver.wait_for_jobs()
    table = driver.page.table.view.get_displayed_table()
    return {
        column.name: [column.format_cell(row) for row in range(table.row_count)] for column in table.columns
    }


def test_folds_view_shows_each_fold_and_their_mean(driver):
    driver.open_source("diabetes_progression")
    run = driver.run_training(quick=True)
    errors = [np.sqrt(run.test_errors[run.out_of_fold.folds == fold].mean()) for fold in range(3)]
    cells = show_table(driver, "Folds")
    assert cells["Fold"] == ["Fold 1", "Fold 2", "Fold 3", "Mean"]
    assert cells["Network"] == [f"{error:.3g}" for error in (*errors, np.mean(errors))]


def test_errors_are_broken_down_by_the_selected_column(driver):
    driver.open_source("iris")
    run = driver.run_training(quick=True, hidden=())
    driver.click_button("By column")
    driver.page.column_selector.select_value("species")
    cells = show_table(driver, "By column")
    recall = 1 - run.test_errors[run.test_targets == 1].mean()
    assert (cells["species"][1], cells["Test rows"]) == ("versicolor", ["50"] * 3)
    assert float(cells["Accuracy"][1].split("%")[0]) == pytest.approx(100 * recall)
    assert driver.project.list_changes() == ()


def test_measures_have_formulas_and_a_linear_model_is_not_called_a_network(driver):
    driver.open_source("iris")
    driver.run_training(quick=True, hidden=())
    cells = show_table(driver, "Measures")
    assert cells["Formula"][cells["Measure"].index("MSE")] == "mean Σ e²" and all(cells["Formula"])
    assert list(show_table(driver, "Scores")) == [
        "Score",
        "Linear model",
        "Baseline",
        "Linear baseline",
        "Formula",
    ]
