import re

from neurosim.model_selection.evaluation import evaluate_run
from tests.gui.driver import get_sample_path


def test_three_clicks_give_live_curves_and_a_tested_network(driver):
    driver.stub_file_dialog(get_sample_path("heart_disease"))
    driver.click_button("Open data")
    driver.wait_for_jobs()
    assert driver.find_widget("Classification", driver.window.top_bar).isChecked()
    assert "6 missing cells" in driver.get_visible_text()

    driver.click_button(driver.window.top_bar.train_button)
    curves = driver.page.curves
    driver.wait_until(lambda: curves.figure is not None)
    assert driver.context.jobs.is_training and curves.isVisible()

    driver.wait_for_jobs()
    run = driver.document.run
    assert (driver.context.navigation.page_key, run.split.fold_count) == ("test", 10)
    assert evaluate_run(run).error.value <= 0.2
    score_pattern = (
        r"Accuracy on test rows\n\d+%\n95% interval \d+% to \d+%\nBaseline \(most common class\)\n54%"
    )
    assert re.search(score_pattern, driver.get_visible_text())
    assert driver.window.sidebar.run_list.item(0).text().partition("\n")[0].endswith("%")
