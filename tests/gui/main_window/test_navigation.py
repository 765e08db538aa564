"""Tests of the page list, the tabs, the text size, the manual's search and the course."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QTabBar

from neurosim.gui.canvas.rendering import render_svg
from neurosim.gui.theme import get_theme
from neurosim.project.lessons import LESSONS, find_lesson
from neurosim.settings.settings import PRESETS


def get_dimmed_keys(driver):
    items = driver.window.sidebar.page_list.page_items
    return [key for key, item in items.items() if item.foreground().color() == get_theme().colors.faint]


def test_pages_are_grouped_and_keep_their_released_shortcuts(driver):
    assert driver.get_visible_text(driver.window.sidebar.page_list).split() == ["Build", "Evaluate", "Use"]
    driver.press_keys("Down")
    assert driver.context.navigation.page_key == "data"
    keys = [
        "forecast",
        "data",
        "network",
        "interpreter",
        "train",
        "test",
        "tune",
        "analysis",
        "explain",
        "predict",
    ]
    for digit, key in enumerate(keys):
        driver.press_keys(f"Ctrl+{digit}")
        assert driver.context.navigation.page_key == key


def test_pages_that_do_not_apply_to_the_task_are_dimmed(driver):
    driver.open_source("heart_disease")
    assert get_dimmed_keys(driver) == ["forecast"]
    driver.click_button("Regression")
    assert get_dimmed_keys(driver) == ["forecast", "decide"]


def test_tabs_have_one_position_that_banners_do_not_move(driver):
    driver.open_source("iris")
    driver.run_training(quick=True)

    def get_tab_positions():
        pages = map(driver.navigate_to, ("data", "interpreter", "test", "analysis", "explain"))
        bars = (getattr(page, "view_selector", None) or page.findChild(QTabBar) for page in pages)
        return [bar.mapTo(driver.window, QPoint()) for bar in bars]

    positions = get_tab_positions()
    assert all((position - positions[0]).manhattanLength() <= 3 for position in positions)
    driver.document.update_settings(hidden=(3,))
    driver.context.messages.show_message("A message")
    assert get_tab_positions() == positions and driver.message == "A message"


def test_text_size_applies_at_once_and_persists(driver):
    point_size = driver.page.open_button.font().pointSizeF()
    driver.window.menus.commands["text_150%"].trigger()
    assert driver.page.open_button.font().pointSizeF() == 1.5 * point_size
    get_theme().set_text_scale(1.0)
    assert driver.open_window().menus.commands["text_150%"].isChecked()


def test_manual_search_filters_topics_and_steps_through_matches(driver):
    driver.press_keys("F1")
    manual = driver.window.manual
    QTest.keyClicks(manual.search_field, "occam")
    items = [manual.topics.item(index) for index in range(manual.topics.count())]
    assert [item.text() for item in items if not item.isHidden()] == ["The course", "Glossary"]
    assert manual.browser.textCursor().selectedText() == "Occam"
    QTest.keyClicks(manual.search_field, "\r")
    assert manual.browser.source().fileName() == "glossary.md"
    QTest.keyClicks(manual.search_field, "zzz")
    assert manual.search_status.text() == "In 0 topics."


def test_next_lesson_leads_through_the_course(driver):
    driver.click_button(driver.page.lessons.tiles["1. A neuron and XOR"])
    for lesson in LESSONS:
        driver.wait_for_jobs()
        assert driver.context.navigation.page_key == lesson.page_key
        assert f"Lesson {lesson.number}: {lesson.title}" in driver.get_visible_text()
        if lesson.key == "overfitting":
            svg = render_svg(driver.page.fit.figure)
            assert b"True curve" in svg and b"Test rows" in svg
        if lesson.next_lesson:
            driver.click_button("Next lesson")


def test_generated_table_opens_with_classic_preset_and_an_answer_before_training(driver):
    driver.click_button("XOR")
    assert PRESETS["classic"].matches(driver.project.settings)
    driver.navigate_to("network")
    assert "Can this architecture solve this task? Possibly" in driver.get_visible_text()
    driver.type_text("Weight limit", "0.1")
    driver.wait_for_jobs()
    assert "Can this architecture solve this task? No" in driver.get_visible_text()


def test_sample_constant_follows_from_the_displayed_cells(driver):
    driver.open_source(find_lesson("lipschitz").path)
    table = driver.page.overview.pairs.card.view.table_model.table
    target_difference, *input_differences = (
        np.ptp(table[name].values[:2]) for name in ("f", "x1: position", "x2: load")
    )
    distances = [target_difference, np.hypot(*input_differences)]
    assert [table[name].values[0] for name in ("‖Δf‖", "‖Δx‖")] == pytest.approx(distances, rel=2e-3)
    assert driver.document.run.lipschitz.sample.value == pytest.approx(np.divide(*distances), rel=2e-3)
    driver.type_text("Weight limit", "0.5")
    driver.wait_for_jobs()
    assert driver.page.architecture_bound_label.text().startswith("No:")
    driver.document.update_settings(optimizer="lbfgs")
    driver.wait_for_jobs()
    assert "cannot keep to a weight limit" in driver.page.architecture_bound_label.text()
