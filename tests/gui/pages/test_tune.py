import re

from PySide6.QtWidgets import QComboBox

from neurosim.data.samples import generate_dataset
from neurosim.gui.canvas.rendering import render_svg
from neurosim.model_selection import nested_search
from neurosim.plots.search import build_search_figure
from neurosim.settings.search import Candidate, SearchConfig, SearchResult, list_candidates
from neurosim.settings.settings import Settings


def test_automatic_search_plot_labels_each_architecture(qapp):
    search = SearchConfig(kind="automatic")
    candidates = [
        Candidate(c.hidden, c.decay, 1, 2, 0.1) for c in list_candidates(search, Settings(), (8,))[:19]
    ]
    svg = render_svg(
        build_search_figure(SearchResult(search, tuple(candidates), 19), is_classification=False)
    ).decode()
    assert {"4", "8", "16", "64", "32-32", "64-64"} <= set(re.findall(r">([^<]+)</text>", svg))


def test_candidate_labels_describe_hidden_sizes():
    labels = [Candidate(hidden, None).label for hidden in ((), (1,), (8, 1))]
    assert labels == ["no hidden layer", "1 neuron", "8-1 neurons"]


def test_search_uses_the_chosen_folds_and_score_and_a_click_shows_a_fit(driver, monkeypatch):
    inner_fold_counts, make_split = [], nested_search.make_split

    def record_split(*arguments):
        inner_fold_counts.append((split := make_split(*arguments)).fold_count)
        return split

    monkeypatch.setattr(nested_search, "make_split", record_split)
    driver.open_source(generate_dataset("sine", 60), members=1, epochs=15, folds=2)
    page = driver.navigate_to("tune")
    driver.type_text("To", "4")
    driver.type_text("Folds (K)", "4")
    driver.find_widget("Score", widget_type=QComboBox).select_value("mae")
    driver.click_button("Find a good size")
    driver.wait_for_jobs()
    assert set(inner_fold_counts) == {4} and page.plot.figure.title == "MAE of each candidate"
    driver.click_plot(page.plot, 3, driver.project.last_search.search_result.candidates[1].error)
    driver.wait_for_jobs()
    assert page.fit_plot.isVisible() and page.fit_plot.figure.title == "Fitted curve"
    assert page.fit_plot.title.text() == "Fit with 3 neurons" and driver.project.runs == ()
    driver.document.update_settings(score="rmse")
    assert "It ranked the candidates by MAE." in driver.get_visible_text()
