import shutil

from neurosim import operations
from neurosim.exports.tables.writers import format_tsv
from tests.gui.driver import get_sample_path


def collect_curves_and_predictions(driver):
    curves = format_tsv(driver.navigate_to("train").curves.to_table())
    predictions_view = driver.navigate_to("predict").predictions_card.view
    driver.drop_file(get_sample_path("penguins"))
    return curves, format_tsv(predictions_view.get_displayed_table())


def test_edit_marks_run_stale_until_undone_and_project_reopens_without_source_file(driver, monkeypatch):
    table_path = driver.directory / "birds.csv"
    shutil.copy(get_sample_path("penguins"), table_path)
    driver.open_source(table_path)
    driver.run_training(quick=True)
    driver.navigate_to("network")
    driver.type_text("Hidden neurons", "5")
    assert "From run 1. Hidden neurons changed from 4 to 5." in driver.get_visible_text(
        driver.navigate_to("test")
    )
    driver.press_keys("Ctrl+Z")
    assert driver.page.stale_banner.isHidden()
    before = collect_curves_and_predictions(driver)
    assert before[0].count("\n") > 10 and before[1].count("\n") == 345

    project_path = driver.stub_file_dialog(driver.directory / "birds.h5")
    driver.press_keys("Ctrl+S")
    driver.wait_for_jobs()
    driver.window.close()
    table_path.unlink()
    monkeypatch.delattr(operations, "train_project")
    driver.open_window()
    driver.open_source(project_path)
    assert driver.page.stale_banner.isHidden()
    assert collect_curves_and_predictions(driver) == before
