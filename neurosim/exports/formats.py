"""Registry of a run's export formats. Each format's libraries are imported lazily."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from neurosim.core.errors import UserError
from neurosim.core.files import check_not_source, write_atomically
from neurosim.core.formatting import format_list, truncate_text
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress
from neurosim.core.threads import limit_blas_threads
from neurosim.project.run import Run
from neurosim.project.scenario import Scenario
from neurosim.settings.report import MAX_TITLE_LENGTH, ReportOptions


@dataclass(frozen=True)
class ExportFormat:
    label: str
    description: str
    # Module under `neurosim.exports`. Its `write_file(content, path)` is a progress generator that returns
    # notes for the user, or None.
    module_name: str
    is_report: bool = False
    # Whether opening the file displays it. Opening a Python file might execute it instead.
    is_safe_to_open: bool = True
    # Above this parameter count, the file would be too slow to open.
    max_parameter_count: int | None = None


# fmt: off
EXPORT_FORMATS = {
    ".pdf": ExportFormat(
        "Report as PDF", "A one-page summary, then the details. Ready to print or send.",
        "report.pdf_renderer", is_report=True),
    ".docx": ExportFormat(
        "Report for Word", "The same report, with text and tables that you can edit.",
        "report.docx_renderer", is_report=True),
    ".html": ExportFormat(
        "Report as a web page", "The same report in one file that opens in any browser.",
        "report.html_renderer", is_report=True),
    ".xlsx": ExportFormat(
        "Excel workbook", "Type the inputs and read the answer. Live formulas, no macros.",
        "models.xlsx_renderer", max_parameter_count=1_000_000),
    ".py": ExportFormat(
        "Python file", "One file with predict(row), which needs nothing but Python.",
        "models.python_renderer", is_safe_to_open=False, max_parameter_count=1_000_000),
    ".onnx": ExportFormat(
        "ONNX model", "A standard format for programmers who build the model into other software.",
        "models.onnx_renderer", is_safe_to_open=False),
}
# fmt: on


@dataclass(frozen=True, eq=False)
class ExportResult:
    # Analyses computed for a report, keyed by `Run` field name, so that the caller can cache them.
    analyses: dict[str, Any]
    # A confirmation message, followed by any caveats about the file.
    notes: tuple[str, ...]


def get_export_format(path: Path) -> ExportFormat:
    """Return the format selected by the suffix of `path`, or raise `UserError`."""
    if path.suffix.lower() not in EXPORT_FORMATS:
        reports, models = (
            ", ".join(
                suffix
                for suffix, export_format in EXPORT_FORMATS.items()
                if export_format.is_report is is_report
            )
            for is_report in (True, False)
        )
        raise UserError(
            f"Cannot export to {path.name}. The name's ending chooses a report ({reports}) "
            f"or a model ({models})."
        )
    return EXPORT_FORMATS[path.suffix.lower()]


def get_unsupported_reason(export_format: ExportFormat, run: Run) -> str:
    """Return why `run` cannot be exported in `export_format`, or "". Runs only the cheap checks."""
    if run.series is not None and not export_format.is_report:
        return (
            "A forecast is made from the whole series, step by step, so it has no stand-alone model. "
            "Export its report, or save the forecast itself as a table."
        )
    parameter_count = sum(layer.weights.size + layer.biases.size for layer in run.model.ensemble.layers)
    if export_format.max_parameter_count is not None and parameter_count > export_format.max_parameter_count:
        return (
            f"This network has {parameter_count:,} weights, and this format takes up to "
            f"{export_format.max_parameter_count:,}. "
            "Export it as ONNX, or simplify it first."
        )
    return ""


def get_default_title(run: Run) -> str:
    """Return the title of a report for which the user has set none."""
    title = f"{'Forecasting' if run.series else 'Predicting'} {format_list(run.model.target.names, 3)}"
    return truncate_text(title, MAX_TITLE_LENGTH)


def export_run(
    run: Run, path: Path, report_options: ReportOptions | None = None, scenarios: Sequence[Scenario] = ()
) -> ProgressGenerator[ExportResult]:
    """Write `run` atomically to `path`, in the format selected by the suffix of `path`."""
    export_format = get_export_format(path)
    if reason := get_unsupported_reason(export_format, run):
        raise UserError(reason)
    check_not_source(path, run.requested_experiment.dataset.source)
    yield Progress("Preparing", 0.0)
    with limit_blas_threads(), write_atomically(path) as temporary_path:
        content: object
        if export_format.is_report:
            from neurosim.exports.report.content import compose_report

            content, analyses = yield from scale_progress(
                compose_report(run, report_options or ReportOptions(), scenarios), 0.0, 0.8
            )
        else:
            from neurosim.exports.models.graph_builder import build_graph

            content, analyses = build_graph(run), {}
        write_file = import_module(f"neurosim.exports.{export_format.module_name}").write_file
        notes = yield from scale_progress(
            write_file(content, temporary_path), 0.8 if export_format.is_report else 0.0, 1.0
        )
    return ExportResult(analyses, (f"Exported {run.name} to {path.name}.", *(notes or ())))
