"""Best inputs and scenarios in What if, and the ranked list in Predict."""

import numpy as np
import pytest
from PySide6.QtWidgets import QInputDialog

import neurosim
from neurosim.gui.page_registry import PageKey


@pytest.fixture
def trained_driver(driver):
    rng = np.random.default_rng(0)
    a, b, kind = rng.uniform(0, 10, 300), rng.uniform(0, 10, 300), rng.choice(["x", "y"], 300)
    columns = {"a": a, "b": b, "kind": kind, "profit": 3 * a + 2 * b + 5 * (kind == "y")}
    driver.document.open_project(neurosim.train(columns, "profit", preset="linear"))
    return driver


def click_and_wait(driver, *names):
    for name in names:
        driver.click_button(name)
        driver.wait_for_jobs()


def enter_name(driver, name):
    dialog = next(x for x in driver.window.findChildren(QInputDialog) if x.isVisible())
    dialog.setTextValue(name)
    dialog.accept()
    driver.wait_for_jobs()


def read_column(card, title):
    table = card.view.table_model.table
    return {
        table.columns[0].format_cell(row): table[title].format_cell(row) for row in range(table.row_count)
    }


def test_a_solution_is_found_saved_compared_and_explored(trained_driver):
    driver = trained_driver
    page = driver.navigate_to(PageKey.EXPLAIN)
    click_and_wait(driver, "What if", "Save as scenario…")
    enter_name(driver, "Typical")
    click_and_wait(driver, "Best inputs", "Fix kind")
    view = page.best_inputs
    driver.find_widget("Fixed value of kind").select_value("x")
    driver.type_text("Maximum of a", "6")
    view.constraints.setPlainText("[a] + [c] = 10")
    click_and_wait(driver, "Find best inputs")
    assert 'There is no column "c"' in driver.get_visible_text()
    view.constraints.setPlainText("[a] + [b] = 10")
    click_and_wait(driver, "Find best inputs")
    best = read_column(view.solutions, "Solution 1")
    assert (best["a"], best["b"], best["kind"]) == ("6", "4", "x")
    assert float(best["predicted_profit"]) == pytest.approx(26, abs=0.1)
    click_and_wait(driver, "Save as scenario…")
    enter_name(driver, "Best")
    driver.type_text("Maximum of a", "7")
    assert not view.solutions.view.table_model.table.columns
    click_and_wait(driver, "Scenarios")
    card = page.scenarios.card
    assert read_column(card, "Best") == best
    card.view.selectColumn(1)
    click_and_wait(driver, "Delete")
    assert [scenario.name for scenario in driver.project.scenarios] == ["Best"]
    driver.click_button("Explore", card)
    assert page.what_if.isVisible() and driver.find_widget("Value of b").text() == "4"


def test_predict_ranks_the_loaded_table_with_reasons(trained_driver):
    driver = trained_driver
    page = driver.navigate_to(PageKey.PREDICT)
    click_and_wait(driver, "Score the loaded table", "Top three reasons")
    page.order_selector.setCurrentIndex(1)
    driver.wait_for_jobs()
    table, stored = page.predictions_card.view.table_model.table, driver.document.run.out_of_fold
    assert table["predicted_profit"].values.tolist() == sorted(stored.predictions[:, 0], reverse=True)
    terms = {
        name: abs(slope * (table[name].values[0] - table[name].values.mean()))
        for name, slope in (("a", 3), ("b", 2))
    }
    assert table["reason_1"].format_cell(0).startswith(f"{max(terms, key=terms.get)} = ")


def test_each_of_several_targets_has_a_goal(driver):
    a, b = np.random.default_rng(0).uniform(0, 10, (2, 200))
    columns = {"a": a, "b": b, "gain": 3 * a + b, "loss": a + 3 * b}
    driver.document.open_project(neurosim.train(columns, ["gain", "loss"], preset="linear"))
    page = driver.navigate_to(PageKey.EXPLAIN)
    click_and_wait(driver, "What if", "Best inputs")
    driver.find_widget("Goal for loss").select_value("minimize")
    click_and_wait(driver, "Find best inputs")
    best = read_column(page.best_inputs.solutions, "Solution 1")
    assert float(best["a"]) > 9.5 and float(best["b"]) < 0.5
