import numpy as np

from neurosim import api


def test_noise_has_no_importance_and_conflicting_rows_are_reported(driver):
    a, b, noise = np.random.default_rng(0).uniform(-2, 2, (3, 200)).round(3)
    y = np.sin(a) + b**2 / 2
    a[87], b[87], noise[87], y[87] = a[16], b[16], noise[16], y[16] + 1.5
    driver.open_source(api.read({"a": a, "b": b, "noise": noise, "y": y}))
    driver.run_training(hidden=(24,), members=2, folds=5)

    page = driver.navigate_to("explain")
    plot_table = page.importance.plot.to_table()
    importances = {
        plot_table["Input"].format_cell(row): plot_table.columns[1].values[row]
        for row in range(plot_table.row_count)
    }
    assert abs(importances["noise"]) < 0.02 * min(importances["a"], importances["b"])
    assert '"noise" makes no clear difference.' in driver.get_visible_text()

    driver.navigate_to("analysis")
    assert "Rows 17 and 88 have the same inputs" in driver.get_visible_text()

    driver.navigate_to("explain")
    driver.click_button("Retrain without these")
    driver.wait_for_jobs()
    assert sorted(driver.document.run.importance.columns) == ["a", "b"]
