"""Tests of the report, which parse the exported HTML, PDF and Word files."""

import base64
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import docx
import numpy as np
import pypdf
import pytest

import neurosim
from neurosim import cli
from neurosim.core.progress import run_to_completion
from neurosim.data.samples import generate_dataset
from neurosim.exports.formats import export_run
from neurosim.exports.report import blocks, fonts, pdf_renderer
from neurosim.exports.report.content import compose_report
from neurosim.exports.report.matplotlib_canvas import render_figure
from neurosim.inspection.scenarios import build_typical_scenario
from neurosim.plots.figure import Figure
from neurosim.presentation import lipschitz_text as lipschitz_words
from neurosim.presentation.run_diagnostics import diagnose_run
from neurosim.pruning import workflow
from neurosim.pruning.formula import build_formula
from neurosim.settings.pruning import PruningConfig
from neurosim.settings.report import ReportOptions
from tests.exports import cases


class HtmlReport(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    @property
    def figure_texts(self):
        """The set of text strings in each embedded SVG figure."""
        images = [link.partition(",")[2] for link in self.links if link.startswith("data:")]
        roots = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
        return [{node.text for node in root.findall(".//{*}text")} for root in roots]


def extract_pdf_text(path):
    return " ".join(" ".join(page.extract_text() for page in pypdf.PdfReader(path).pages).split())


def compose_sections(project):
    return {
        section.title: section.blocks
        for section in run_to_completion(
            compose_report(project.get_run(), project.report, project.scenarios)
        )[0].sections
    }


@pytest.fixture(scope="module")
def exported_reports(tmp_path_factory):
    """A run with its cached analyses, its parsed HTML report and the path of its PDF report."""
    output_directory, run = tmp_path_factory.mktemp("report"), cases.train_case("sign").get_run()
    run = replace(run, **run_to_completion(export_run(run, output_directory / "report.html")).analyses)
    assert run_to_completion(export_run(run, output_directory / "report.pdf")).analyses == {}
    return run, HtmlReport(output_directory / "report.html"), output_directory / "report.pdf"


def test_html_and_pdf_contain_run_diagnostics(exported_reports):
    run, page, path = exported_reports
    diagnostics = diagnose_run(run)
    titles = ("Run 1", "Data", "Network and settings", "Test results", "Importance", "Lipschitz analysis")
    for text in (page.text, extract_pdf_text(path)):
        for expected in (*titles, "Confidence threshold", "300 rows", *(v.message for v in diagnostics)):
            assert expected in text
    assert len(page.figure_texts) >= 4


def test_user_names_are_escaped(exported_reports):
    _, page, path = exported_reports
    for text in (page.text, extract_pdf_text(path)):
        assert all(name in text for name in (*cases.SPECIAL_CHARACTER_COLUMNS, *cases.CLASSES))
    assert {*cases.SPECIAL_CHARACTER_COLUMNS, *cases.CLASSES} <= set().union(*page.figure_texts)
    assert not page.tags & {"b", "i", "r", "script", "link"}


def test_html_report_is_self_contained(exported_reports):
    assert all(link.startswith(("#", "data:")) for link in exported_reports[1].links)


def train_with_column_names(*names):
    x = np.random.default_rng(0).normal(size=(60, len(names)))
    people = [f"Person {index}" for index in range(60)]
    table = {**dict(zip(names, x.T, strict=True)), "who": people, "a\x01b" + "long" * 200: x.sum(axis=1)}
    return neurosim.train(table, **cases.FAST_SETTINGS)


def test_handles_mathtext_and_control_characters_and_omits_unused_labels(tmp_path):
    project = train_with_column_names("体重", r"$\bad{$ #import שם")
    assert len(neurosim.export(project, tmp_path / "report.html", sections=["importance", "data"])) == 1
    page = HtmlReport(tmp_path / "report.html")
    assert {"体重", r"$\bad{$ #import שם"} <= set().union(*page.figure_texts)
    assert "a[U+0001]b" in page.text and "Person" not in page.text
    neurosim.export(project, tmp_path / "report.pdf", sections="data")
    assert r"$\bad{$ #import" in extract_pdf_text(tmp_path / "report.pdf")


@pytest.mark.parametrize("name", ["体重", "العمر", "משקל", "वज़न", "น้ำหนัก"])
def test_script_with_a_system_font_is_drawn_in_text_and_charts(name, tmp_path):
    if fonts.GlyphSubstitution().sanitize_text(name) != name:
        pytest.skip("No installed font covers this script.")
    figure = Figure("", lambda canvas: canvas.set_axes(name, y_scale=[name]))
    section = blocks.Section("Part", (blocks.TextBlock(name), blocks.FigureBlock("", figure)))
    path = tmp_path / "report.pdf"
    assert run_to_completion(pdf_renderer.write_file(blocks.Report("Title", "", (section,)), path)) == ()
    assert name[0] in extract_pdf_text(path) and "[U+" not in extract_pdf_text(path)
    # matplotlib names each outline after its font, and draws a missing glyph with its last-resort font.
    svg = render_figure(figure, 2, str, "svg", outlines_text=True)
    assert b"<use" in svg and b"LastResort" not in svg


def test_character_without_a_font_is_a_code_with_a_note(tmp_path):
    unassigned = "\U000e1234"
    report = blocks.Report(f"Title {unassigned}", "", (blocks.Section("Part", (blocks.TextBlock("x"),)),))
    (note,) = run_to_completion(pdf_renderer.write_file(report, tmp_path / "report.pdf"))
    text = extract_pdf_text(tmp_path / "report.pdf")
    assert "Title [U+E1234]" in text and note in text


@pytest.fixture(scope="module")
def churn_project():
    rng = np.random.default_rng(0)
    calls, noise = rng.integers(0, 8, 400).astype(float), rng.normal(size=(14, 400))
    table = {"calls": calls, **{f"noise {index}": values for index, values in enumerate(noise)}}
    table["churn"] = np.where(rng.random(400) < 0.02 + 0.8 * (calls > 5), "yes", "no")
    return neurosim.train(table, "churn", preset="linear", folds=2, costs={("yes", "no"): 7})


def test_first_page_holds_the_summary_and_long_tables_are_in_the_appendix(churn_project, tmp_path):
    neurosim.export(churn_project, tmp_path / "report.pdf", title="Whom to call", notes="One.\n\n*Two*")
    first, second, *_, last = (
        " ".join(page.extract_text().split()) for page in pypdf.PdfReader(tmp_path / "report.pdf").pages
    )
    headings = [
        "Whom to call",
        "One. *Two*",
        "The question",
        "How good",
        "main drivers",
        "The decision",
        "Caveats",
    ]
    assert sorted(headings, key=first.index) == headings and second.startswith("Decision")
    assert neurosim.effects(churn_project, "calls")[0]["sentence"] in first and "above 12.5%" in first
    *body, appendix = compose_sections(churn_project).values()
    assert not any(getattr(block, "is_long", False) for section in body for block in section)
    assert sum(table.is_long for table in appendix) == 2 and "Table A" in last


def test_word_report_has_editable_text_tables_and_pictures(exported_reports, tmp_path):
    run = exported_reports[0]
    run_to_completion(export_run(run, tmp_path / "report.docx", ReportOptions(notes="שם פרטי 5")))
    document = docx.Document(tmp_path / "report.docx")
    headings = [paragraph.text for paragraph in document.paragraphs if paragraph.style.name == "Heading 1"]
    cells = {cell.text for table in document.tables for row in table.rows for cell in row.cells}
    assert headings[0] == "Effects" and headings[-1] == "Appendix"
    assert set(cases.SPECIAL_CHARACTER_COLUMNS) <= cells
    assert len(document.inline_shapes) == len(exported_reports[1].figure_texts)
    assert [(x.text, x.font.rtl) for x in document.paragraphs[2].runs] == [("שם פרטי", True), (" 5", None)]


def test_report_options_are_saved_and_flags_override_them(churn_project, tmp_path, capsys):
    path, out = str(tmp_path / "project.h5"), tmp_path / "report.html"
    neurosim.save(neurosim.configure_report(churn_project, title="Saved", sections=["data"]), path)
    assert cli.main(["export", path, "--out", str(out), "--notes", "Given", "--save"]) == 0
    text = HtmlReport(out).text
    assert "Saved" in text and "Given" in text and "noise 13" in text and "Caveats" not in text
    options = neurosim.load(path).report
    assert (options.title, options.notes, options.sections) == ("Saved", "Given", ("data",))
    for flags, message in (
        (["--sections", "data,plots"], 'no section "plots"'),
        (["--sections", ""], "at least one section"),
        (["--sections", "forecast"], "nothing for the chosen sections"),
        (["--title", "x" * 121], "up to 120"),
        (["--title", "x", "--out", str(tmp_path / "model.py")], "apply to a report"),
    ):
        assert cli.main(["export", path, "--out", str(out), *flags]) == 2
        assert message in capsys.readouterr().err
    assert HtmlReport(out).text == text


def test_summary_compares_saved_scenarios(churn_project):
    project = churn_project
    for name, calls in (("Calm", 0), ("Angry", 7)):
        project = project.with_scenario(build_typical_scenario(project.get_run(), name, {"calls": calls}))
    sections = compose_sections(project)
    (table,) = (block for block in sections["Summary"] if isinstance(block, blocks.TableBlock))
    assert table.header[1:] == ("Calm", "Angry") and table.rows[0][1:] == ("no", "yes")
    assert table.rows[-1] == ("calls", "0", "7") and table.note == "Not shown: 14 inputs."
    assert "Scenarios" in sections


def test_lipschitz_section_uses_a_stored_analysis_and_does_not_start_one(churn_project):
    def get_text(project):
        return " ".join(getattr(x, "text", "") for x in compose_sections(project)["Lipschitz analysis"])

    analyzed = neurosim.analyze(churn_project)
    assert "not been tightened" in get_text(churn_project) and "not been tightened" not in get_text(analyzed)
    assert lipschitz_words.describe_radii(analyzed.get_run().lipschitz) in get_text(analyzed)


def test_series_report_contains_forecast(tmp_path):
    page = HtmlReport(cases.export_project(cases.train_series_project(), tmp_path / "report.html"))
    first_forecast = neurosim.forecast(cases.train_series_project(), 1).as_dict()[
        f"predicted_{cases.MARKUP_COLUMN}"
    ][0]
    assert f"Forecasting {cases.MARKUP_COLUMN}" in page.text
    assert any(f"2024-01-01{first_forecast:.{digits}g}" in page.text for digits in (4, 5))
    assert {"Forecast", "90% range", cases.MARKUP_COLUMN} <= page.figure_texts[0]


def test_report_of_several_series_has_their_total_and_errors():
    path = Path(__file__).parents[2] / "samples" / "series" / "two_shops.csv"
    project = neurosim.train(path, horizon=3, hidden=(2,), members=1, epochs=2)
    section = compose_sections(project)["Forecast"]
    values, series_errors, lead_time_errors = (x for x in section if isinstance(x, blocks.TableBlock))
    assert float(values.rows[0][1].replace(",", "")) == pytest.approx(3080, rel=0.03)
    assert [row[0] for row in series_errors.rows] == ["north", "south", "Total"]
    assert [row[0] for row in lead_time_errors.rows] == ["1", "2", "3"]
    assert (
        sum(isinstance(block, blocks.FigureBlock) for block in section) == 2
    )  # The total is in the summary.


def test_untested_run_has_no_metrics_block():
    blocks_by_title = compose_sections(
        neurosim.train(cases.build_dataset(), "price", **cases.FAST_SETTINGS | {"test": "none"})
    )
    assert not any(isinstance(block, blocks.MetricsBlock) for block in blocks_by_title["Summary"])
    assert any(getattr(x, "message", "").startswith("Not tested") for x in blocks_by_title["Summary"])


def test_report_describes_search_and_pruning_provenance(tmp_path):
    settings = cases.FAST_SETTINGS | {"smallest": 2, "largest": 3, "folds": 2}
    project = neurosim.tune(generate_dataset("sine", 60), **settings)
    assert (
        "A search tried 2 candidates."
        in HtmlReport(cases.export_project(project, tmp_path / "tuned.html")).text
    )
    parent = neurosim.train(generate_dataset("sine", 60), **cases.FAST_SETTINGS).get_run()
    pruned_run = run_to_completion(
        workflow.build_pruned_run(parent, run_to_completion(workflow.prune_run(parent, PruningConfig())))
    )
    text = HtmlReport(cases.export_project(project.with_run(pruned_run), tmp_path / "small.html")).text
    assert "made by simplifying run 1" in text
    assert all(" ".join(line.split()) in text for line in build_formula(pruned_run.model).lines)


def test_each_target_has_separate_figures():
    blocks_by_title = compose_sections(cases.train_case("targets"))
    for title in ("Test results", "Importance"):
        assert sum(isinstance(block, blocks.FigureBlock) for block in blocks_by_title[title]) == 2


def test_long_table_is_truncated_and_fits_pdf_pages(tmp_path):
    table = blocks.build_table_block(
        ("Name", "Text"),
        [(f"name {index}", "体" * 9000 if index == 3 else "") for index in range(70)],
        title="",
    )
    run_to_completion(
        pdf_renderer.write_file(
            blocks.Report("Title", "", (blocks.Section("Part", (table,)),)), tmp_path / "long.pdf"
        )
    )
    text = extract_pdf_text(tmp_path / "long.pdf")
    assert "name 59" in text and "name 60" not in text and "And 10 more rows." in text


def test_years_have_no_thousands_separator(tmp_path):
    steps = np.arange(21)
    table = {"year": 2000 + steps, "price": 9000 + 100 * steps, "sold": np.sin(steps)}
    neurosim.export(neurosim.train(table, preset="linear", test="none"), tmp_path / "report.html")
    text = HtmlReport(tmp_path / "report.html").text
    assert "2000 to 2020, median 2010" in text and "9000 to 11,000, median 10,000" in text
