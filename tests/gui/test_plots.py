"""Tests of the plot infrastructure: ticks, picking, tables, themes and export."""

from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.theme import get_theme
from neurosim.plots.figure import Figure
from neurosim.plots.palette import DARK
from neurosim.plots.ticks import compute_date_ticks, compute_linear_ticks, compute_log_ticks

TITLE_WITH_MARKUP = "income<limit>x {a} & b"


def build_scatter_figure(x, y):
    def draw_figure(canvas):
        canvas.set_axes(TITLE_WITH_MARKUP, "y", y_scale="log")
        canvas.draw_points(x, y, "<b>rows", ids=np.arange(len(x)))
        canvas.draw_line([1, 2], [1, 2], color="faint")

    return Figure("A plot", draw_figure)


@pytest.fixture
def plot(driver):
    plot_card = PlotCard()
    plot_card.setMinimumHeight(300)
    driver.page.body.addWidget(plot_card)
    plot_card.set_figure(build_scatter_figure([1, 2, 3], [0.01, 1, 100]))
    driver.wait_for_jobs()
    return plot_card


def test_ticks_have_round_positions_and_matching_labels():
    assert [text for _, text in compute_linear_ticks(-0.21, 0.35, 6)] == [
        "−0.2",
        "−0.1",
        "0",
        "0.1",
        "0.2",
        "0.3",
    ]
    assert [text for _, text in compute_linear_ticks(0.8, 3.2, 9, integers_only=True)] == ["1", "2", "3"]
    assert compute_log_ticks(-6.2, -2.9, 4) == [(-6, "1e−06"), (-5, "1e−05"), (-4, "0.0001"), (-3, "0.001")]
    assert compute_date_ticks(-1e6, 3.2e8, 3) == [(0, "1970"), (157_766_400, "1975"), (315_532_800, "1980")]


def test_click_picks_nearest_point_in_decimated_scatter(driver, plot):
    x, y = np.random.default_rng(0).lognormal(size=(2, 30_000))
    x[123], y[123] = 90, 1e-4
    plot.set_figure(build_scatter_figure(x, y))
    picked_ids = []
    plot.point_picked.connect(picked_ids.append)
    driver.click_plot(plot, 90, 1e-4)
    driver.click_plot(plot, 90, 1)
    assert picked_ids == [123]


def test_the_table_equivalent_holds_the_values_that_were_drawn(driver, plot):
    driver.click_button(plot.table_button)
    driver.click_button("Copy", plot)
    assert QApplication.clipboard().text().splitlines() == [
        f"Series\t{TITLE_WITH_MARKUP}\ty",
        "<b>rows\t1\t0.01",
        "<b>rows\t2\t1",
        "<b>rows\t3\t100",
    ]


def test_plots_follow_the_theme_but_export_on_white_with_their_text_intact(driver, plot):
    get_theme().set_mode("dark")
    assert plot.canvas.grab().toImage().pixelColor(1, 1).name() == DARK.surface
    for name in ("plot.png", "plot.svg"):
        driver.stub_file_dialog(driver.directory / name)
        driver.click_button("Export…", plot)
    assert QImage(str(driver.directory / "plot.png")).pixelColor(1, 1).name() == "#ffffff"
    texts = {text.strip() for text in ElementTree.parse(driver.directory / "plot.svg").getroot().itertext()}
    assert {TITLE_WITH_MARKUP, "<b>rows", "100"} <= texts


@pytest.mark.parametrize("values", [[], [0.0], [np.nan, np.inf], [5, 5], [1e-300, 1e300], [1e18, 1e18 + 128]])
def test_empty_nonfinite_and_extreme_values_are_drawn(plot, values):
    def draw_figure(canvas):
        canvas.set_axes("x", "y", y_scale="log")
        canvas.draw_line(values, values, "line")
        canvas.draw_points(values, values, "points")
        canvas.draw_error_bars(values, values, values)

    plot.set_figure(Figure("Awkward", draw_figure))
    assert not plot.grab().isNull()
    assert plot.to_table().row_count == 2 * len(values)
