"""Tests of the shared widgets."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtWidgets import QApplication

from neurosim.data.table import make_table
from neurosim.gui.widgets.diagnostic_banner import DiagnosticBanner
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.plots.palette import DARK, LIGHT
from neurosim.presentation.diagnostics import ActionKind, Diagnostic, Severity, SuggestedAction


@pytest.fixture
def panel(driver):
    driver.open_source("diabetes_progression")
    settings_panel = SettingsPanel(
        driver.document, "train", ["hidden", "early_stopping", "measure", "validation_share", "seed"]
    )
    driver.navigate_to("start").body.addWidget(settings_panel)
    settings_panel.advanced_section.toggle_button.setChecked(True)
    driver.wait_for_jobs()
    return settings_panel


def test_typed_settings_are_validated_counted_and_undone(driver, panel):
    driver.type_text("Validation share", "fast")
    assert "Validation share must be a number" in driver.get_visible_text(panel)
    driver.type_text("Validation share", "0.0123456789")
    driver.type_text("Seed", "3")
    assert panel.fields["validation_share"].control.text() == "0.0123456789"
    assert panel.advanced_section.toggle_button.text() == "Advanced (2 changed)"
    driver.press_keys("Ctrl+Z")
    assert (driver.project.settings.seed, panel.fields["seed"].control.text()) == (0, "0")
    driver.click_button("Reset")
    assert driver.project.settings.validation_share is None


def test_command_commits_pending_edit(driver, panel):
    field = panel.fields["hidden"].control
    field.setFocus()
    driver.qtbot.keyClicks(field, "3, 2")
    driver.stub_file_dialog(None)
    driver.press_keys("Ctrl+S")
    assert driver.project.settings.hidden == (3, 2)


def test_form_shows_automatic_values_and_disabled_choice_reasons(driver, panel):
    widths = ", ".join(map(str, driver.project.experiment.resolve_architecture().hidden_sizes))
    assert panel.fields["hidden"].control.placeholderText() == f"Automatic ({widths})"
    measures = panel.fields["measure"].control
    item = measures.model().item(measures.findText("Kullback", Qt.MatchFlag.MatchStartsWith))
    assert not item.isEnabled() and "is for classes" in item.toolTip()


def test_the_wheel_changes_only_a_focused_field(driver, panel):
    combo_box = panel.fields["early_stopping"].control
    event_arguments = (
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    for expected in ("best", "rise"):
        QApplication.sendEvent(
            combo_box, QWheelEvent(QPointF(), QPointF(), QPoint(), QPoint(0, -120), *event_arguments)
        )
        assert driver.project.settings.early_stopping == expected
        combo_box.setFocus()


def test_diagnostic_banner_shows_explanation_and_suggested_action(driver):
    driver.open_source("iris")
    banner = DiagnosticBanner(driver.context)
    driver.navigate_to("start").body.addWidget(banner)
    finding = Diagnostic(
        "b",
        "It memorizes.",
        "Overfitting.",
        Severity.WARNING,
        SuggestedAction("R&D", ActionKind.SHOW_DATA, {"seed": 5}),
    )
    banner.set_diagnostic(Diagnostic("a", "Right on 80%.", "Accuracy."), [finding])
    assert driver.get_visible_text(banner) == "Right on 80%.\nIt memorizes."
    driver.click_button("Why?")
    assert driver.get_visible_text(banner).endswith("Accuracy.\nOverfitting.")
    driver.click_button("R&D")
    assert (driver.context.navigation.page_key, driver.project.settings.seed) == ("data", 5)


def test_listed_rows_keep_their_numbers_through_sorting_copying_and_export(driver):
    table = make_table({"name": ["b", "=1+1", "A", "c"], "size": [2.5, 1, np.nan, 4]})
    driver.context.navigation.show_rows(table, np.array([3, 2, 0]), "Some")
    view = driver.window.rows_card.view
    header = view.horizontalHeader()
    position = QPoint(header.sectionViewportPosition(1) + 20, 8)
    driver.qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=position)
    assert [view.model().headerData(i, Qt.Orientation.Vertical) for i in range(3)] == [1, 4, 3]
    view.setFocus()
    view.selectRow(1)
    driver.press_keys("Ctrl+C")
    assert QApplication.clipboard().text() == "c\t4\n"
    path = driver.stub_file_dialog(driver.directory / "rows.csv")
    driver.click_button("Export the table…")
    driver.wait_for_jobs()
    assert path.read_text("utf-8-sig").splitlines() == ["Row,name,size", "1,b,2.5", "4,c,4", "3,A,"]


def compute_offset_luminance(color):
    """Return the WCAG relative luminance of `color` plus the contrast ratio's offset of 0.05."""
    channels = np.array(QColor(color).getRgbF()[:3])
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722] + 0.05


@pytest.mark.parametrize("colors", [LIGHT, DARK], ids=["light", "dark"])
def test_text_has_a_contrast_of_at_least_4_5(colors):
    backgrounds = (
        "window",
        "surface",
        "stripe",
        "hover",
        "accent_soft",
        "good_soft",
        "warning_soft",
        "bad_soft",
    )
    texts = ("text", "muted", "accent", "good", "warning", "bad")
    pairs = [
        (getattr(colors, text), getattr(colors, background)) for text in texts for background in backgrounds
    ]
    for pair in [*pairs, ("white", colors.primary)]:
        darker, lighter = sorted(map(compute_offset_luminance, pair))
        assert lighter / darker >= 4.5, pair
