"""The report's section on the Lipschitz analysis."""

from collections.abc import Iterator

from neurosim.core.formatting import format_number
from neurosim.exports.report.blocks import (
    Block,
    FigureBlock,
    TextBlock,
    build_diagnostic_block,
    build_table_block,
)
from neurosim.plots.lipschitz import build_bounds_comparison_figure
from neurosim.presentation import lipschitz_text
from neurosim.project.results.lipschitz import LipschitzAnalysis
from neurosim.project.run import Run

_HINT = "To include the full analysis, open the Lipschitz analysis page before exporting."


def build_lipschitz_section(analysis: LipschitzAnalysis | None, run: Run) -> Iterator[Block]:
    if analysis is None:
        yield TextBlock(f"It is left out because it is slow for a table of this size. {_HINT}", is_note=True)
        return
    yield build_diagnostic_block(lipschitz_text.build_lipschitz_diagnostic(analysis, run))
    figure = build_bounds_comparison_figure(analysis, analysis)
    caption = f"{figure.title}. The network's true constant lies between the lower and the upper bound."
    yield FigureBlock(caption, figure, 1.8)
    experiment = run.effective_experiment
    sentences = [
        lipschitz_text.describe_steepest_pairs(analysis.sample),
        lipschitz_text.describe_error_lower_bound(analysis, experiment.is_classification)
        if analysis.error_lower_bound
        else "",
        lipschitz_text.describe_radii(analysis) if analysis.radii else "",
    ]
    yield TextBlock(" ".join(sentences))
    completeness = "" if analysis.is_complete else f" The bounds have not been tightened. {_HINT}"
    yield TextBlock(lipschitz_text.describe_units(analysis, experiment) + completeness, is_note=True)
    rows = [
        (name, format_number(value), text)
        for name, value, text in lipschitz_text.build_bounds_table(analysis)
    ]
    yield build_table_block(
        ("Quantity", "Value", "Meaning"), rows, title="Lipschitz constants", is_detail=True
    )
