from neurosim.interpreters import INTERPRETERS
from neurosim.model_selection.evaluation import evaluate_run


def test_all_interpreters_fit_iris_and_threshold_needs_no_retraining(driver):
    driver.open_source("iris", members=2, hidden=(8,), folds=3)
    page = driver.navigate_to("interpreter")
    for key, output_count in zip(INTERPRETERS, (3, 3, 2, 3, 3), strict=True):
        page.settings.fields["interpreter"].control.select_value(key)
        assert len(page.output_code_view.sliders) == output_count
        assert page.output_code_view.prediction_label.text() == "Answer: setosa"

    for slider, output in zip(page.output_code_view.sliders, (0.5, -0.2, 0.4), strict=True):
        slider.setValue(round(100 + 100 * output))
    assert page.output_code_view.prediction_label.text() == "No answer"
    assert 'Best guess: "setosa"' in driver.get_visible_text()

    driver.click_button("Compare all")
    driver.wait_for_jobs()
    runs = driver.project.runs
    assert [run.requested_experiment.settings.interpreter for run in runs] == list(INTERPRETERS)
    assert all(evaluate_run(run).error.value < 0.1 for run in runs)
    assert all((run.split.assignment == runs[0].split.assignment).all() for run in runs)
    assert "Best" in page.comparison_view.table.view.get_displayed_table()["Standing"].labels

    model = driver.document.run.model
    page.threshold.slider.setValue(90)
    driver.wait_for_jobs()
    assert (driver.document.run.model, driver.project.list_changes()) == (model, ())
    assert "It predicts" in driver.get_visible_text()
    assert "It predicts 100%" not in driver.get_visible_text()
    driver.click_button("How it reads")
    page.output_code_view.sliders[0].setValue(110)
    page.output_code_view.sliders[1].setValue(110)
    assert page.output_code_view.prediction_label.text() == "Not sure"
