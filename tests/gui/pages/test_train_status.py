import time

from neurosim.core.progress import Progress
from neurosim.model_selection import cross_validation


def test_page_shows_a_provisional_score_and_the_regularization(driver, monkeypatch):
    monkeypatch.setattr(cross_validation, "_MIN_SECONDS_FOR_PROVISIONAL_SCORE", 0)
    fit_trials = cross_validation.fit_trials

    def block_after_first_folds(trials, on_result, selection=slice(None)):
        while selection.start:
            yield Progress("Training", 0.0)
            time.sleep(0.01)
        return (yield from fit_trials(trials, on_result, selection))

    monkeypatch.setattr(cross_validation, "fit_trials", block_after_first_folds)
    driver.open_source("iris", members=2, epochs=10)
    driver.navigate_to("train")
    driver.click_button("Start training")
    driver.wait_until(lambda: "Provisional score, from 3 of 10 folds: Accuracy" in driver.get_visible_text())
    driver.wait_until(lambda: "adaptive weight decay" in driver.page.settings.regularization_label.text())
