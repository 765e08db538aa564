"""The Effects tab of the Explain page."""

import numpy as np

from neurosim import api


def test_effects_tab_shows_the_sentence_and_curve_of_the_selected_input_and_target(driver):
    rng = np.random.default_rng(0)
    x, kind = rng.uniform(0, 50, 200), rng.choice(["a", "b"], 200)
    table = {"x": x, "kind": kind, "y": 3 * x + 20 * (kind == "b"), "z": x - 400 * (kind == "b")}
    project = api.train(table, ["y", "z"], preset="linear", test="none")
    driver.document.open_project(project)
    view = driver.navigate_to("explain").effects
    driver.wait_for_jobs()
    driver.click_button("Effects")
    driver.wait_for_jobs()
    assert 'every 10 more in "x" raises the predicted "y" by about 30.' in driver.get_visible_text()
    view.output_selector.select_value(1)
    assert [view.inputs.item(index).text() for index in range(2)] == ["kind", "x"]
    view.inputs.setCurrentRow(0)
    assert api.effects(project, "kind", output="z")[0]["sentence"] in driver.get_visible_text()
    assert round(np.ptp(view.plot.to_table()["Effect on z"].values), -1) == 400
