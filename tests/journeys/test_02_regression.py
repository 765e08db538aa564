from neurosim.model_selection.evaluation import evaluate_run


def test_regression_is_scored_in_target_units_and_worst_row_is_selectable(driver):
    driver.open_source("diabetes_progression")
    run = driver.run_training()
    assert (run.split.fold_count, driver.context.navigation.page_key) == (10, "test")
    assert 45 < evaluate_run(run).error.value < 56
    assert "a linear model does about as well." in driver.get_visible_text()

    worst_index = run.test_errors.argmax()
    driver.click_plot(
        driver.page.plots[0], run.test_targets[worst_index, 0], run.out_of_fold.predictions[worst_index, 0]
    )
    assert driver.window.rows_card.view.get_displayed_rows().tolist() == [run.out_of_fold.rows[worst_index]]

    driver.click_button("Use the linear model")
    driver.wait_for_jobs()
    assert driver.document.run.model.ensemble.layer_sizes == (10, 1)
