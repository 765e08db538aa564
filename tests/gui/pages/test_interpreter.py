def test_a_click_on_the_map_moves_the_outputs(driver):
    driver.open_source("iris")
    view = driver.navigate_to("interpreter").output_code_view
    driver.click_plot(view.map, -0.5, 0.8)
    assert view.prediction_label.text() == "Answer: versicolor"
    assert abs(view.sliders[1].number - 0.8) < 0.02


def test_decision_map_shows_argmax_class(driver):
    driver.open_source("heart_disease")
    x, y, predictions = driver.navigate_to("interpreter").output_code_view.map.to_table().columns
    untied_rows = [row for row in range(len(y.values)) if x.values[row] != y.values[row]]
    expected = ["1" if y.values[row] > x.values[row] else "0" for row in untied_rows]
    assert [predictions.format_cell(row) for row in untied_rows] == expected


def test_decision_map_tracks_moved_slider_and_hides_in_small_window(driver):
    driver.open_source("iris")
    view = driver.navigate_to("interpreter").output_code_view
    view.sliders[2].setValue(150)
    assert "virginica" in view.map.to_table().names[1]
    driver.window.resize(1024, 540)
    driver.wait_until(view.map.isHidden, timeout_seconds=5)
