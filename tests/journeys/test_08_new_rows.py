"""Five rows with reordered columns and no target get the same predictions as in a larger file."""

import csv

from tests.gui.driver import get_sample_path


def write_csv(path, names, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, names, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def predict_and_export(driver, source):
    driver.stub_file_dialog(source)
    driver.click_button("Open rows…")
    driver.wait_for_jobs()
    output_path = driver.stub_file_dialog(driver.directory / "answers.csv")
    driver.click_button("Export…", driver.page)
    driver.wait_for_jobs()
    return list(csv.DictReader(output_path.read_text("utf-8-sig").splitlines()))


def test_predictions_are_independent_of_batch_and_column_order(driver):
    rows = list(csv.DictReader(get_sample_path("heart_disease").read_text().splitlines()))
    *inputs, target = rows[0]
    rows[1]["age"], rows[3]["chest pain"] = "630", "stabbing"
    driver.open_source("heart_disease")
    driver.run_training(quick=True)
    driver.navigate_to("predict")

    all_results = predict_and_export(driver, write_csv(driver.directory / "all.csv", [*inputs, target], rows))
    assert "on the 303 rows with a known target" in driver.get_visible_text()
    subset_results = predict_and_export(
        driver, write_csv(driver.directory / "five.csv", inputs[::-1], rows[:5])
    )
    assert "Run 1 predicted 5 rows; 2 have warnings." in driver.get_visible_text()
    assert "Row 2: age 630 is outside the training range, 29 to 77" in driver.get_visible_text()
    single_result = predict_and_export(
        driver, write_csv(driver.directory / "one.csv", inputs[::-1], rows[4:5])
    )

    prediction_columns = [f"predicted_{target}", "confidence", "warnings", "probability_0", "probability_1"]
    assert list(subset_results[0]) == [*inputs[::-1], *prediction_columns]
    assert [[row[name] for name in prediction_columns] for row in (*subset_results, *single_result)] == [
        [row[name] for name in prediction_columns] for row in (*all_results[:5], all_results[4])
    ]
    assert (
        "age 630" in subset_results[1]["warnings"]
        and 'chest pain "stabbing"' in subset_results[3]["warnings"]
    )
