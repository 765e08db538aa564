"""The Distribution and Correlations views and Find, on a table with worked answers."""

import pytest

TABLE = "shop,size,sold\n" + "".join(
    f"{'North' if index < 10 else 'South'},{index * 2.5},{'yes' if index < 8 or index == 39 else 'no'}\n"
    for index in range(40)
)


@pytest.fixture
def page(driver, tmp_path):
    (tmp_path / "shops.csv").write_text(TABLE)
    driver.open_source(tmp_path / "shops.csv")
    return driver.page


def get_cells(table, name):
    return [table[name].format_cell(index) for index in range(table.row_count)]


def test_distribution_shows_frequencies_and_class_rates(driver, page):
    driver.click_button("Distribution")
    driver.wait_for_jobs()
    view = page.distribution
    frequencies = view.frequencies.view.get_displayed_table()
    assert (get_cells(frequencies, "Value"), get_cells(frequencies, "%")) == (
        ["South", "North"],
        ["75", "25"],
    )
    assert view.target_plot.to_table()["Rate of yes"].values == pytest.approx([100 / 30, 80])
    driver.find_widget("Class").select_value("no")
    driver.find_widget("Column to explore").select_value("size")
    driver.wait_for_jobs()
    rates = view.target_plot.to_table()
    assert get_cells(rates, "Value")[:2] == ["0 to < 5", "5 to < 10"]
    assert rates["Rate of no"].values.tolist() == [0] * 4 + [100] * 15 + [50]


def test_correlations_include_two_valued_categories(driver, page):
    driver.click_button("Correlation")
    driver.wait_for_jobs()
    table = page.correlations.to_table()
    assert get_cells(table, "Column") == ["sold = yes", "shop = South", "size"]
    # The phi coefficient of the 2 × 2 table.
    assert table["1"].values[1] == pytest.approx((1 * 2 - 8 * 29) / (9 * 31 * 10 * 30) ** 0.5, abs=1e-3)


def test_find_filters_rows_and_survives_an_edit(driver, page):
    driver.click_button("Rows")
    for query, expected in (("nORt", list(range(10))), ("7.50", [3])):
        driver.type_text("Find", query)
        driver.wait_for_jobs()
        assert page.rows.view.get_displayed_rows().tolist() == expected
    page.rows.view.selectRow(0)
    driver.click_button(page.rows.exclude_button)
    driver.wait_for_jobs()
    assert driver.project.dataset.excluded_rows == (3,)
    assert page.rows.view.get_displayed_rows().tolist() == [3]
    page.rows.find_field.clear()
    assert len(page.rows.view.get_displayed_rows()) == 40
