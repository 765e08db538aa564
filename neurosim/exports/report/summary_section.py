"""The report's first page: the question, the score, the main drivers, the decision and the caveats."""

from collections.abc import Iterator, Sequence

import numpy as np

from neurosim.core.formatting import format_count, format_list, format_number, format_percent, quote_text
from neurosim.data.issues import DataIssue
from neurosim.exports.report.blocks import (
    Block,
    DiagnosticBlock,
    HeadingBlock,
    ListBlock,
    MetricsBlock,
    TextBlock,
)
from neurosim.exports.report.decision_section import describe_recommendation
from neurosim.exports.report.effect_sections import PANEL_COLUMN_COUNT, build_driver_panels, rank_drivers
from neurosim.exports.report.forecast_section import build_forecast_summary
from neurosim.forecasting.forecast import RunForecast
from neurosim.inference.prediction import get_model_columns
from neurosim.inspection.effects import Effects
from neurosim.model_selection.decisions import DecisionAnalysis
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode, Severity
from neurosim.presentation.headline import build_score_tiles, describe_test_method
from neurosim.project.results.inspection import PermutationImportance
from neurosim.project.run import Run

_MAX_SUMMARIZED_TARGETS, _MAX_DATA_ISSUE_COUNT = 3, 3
# With fewer test rows, the 90th percentile of the errors is too uncertain to quote.
_MIN_ROWS_FOR_ERROR_QUANTILES = 30


def build_summary_section(
    run: Run,
    findings: Sequence[Diagnostic],
    data_issues: Sequence[DataIssue],
    effects: Effects | None,
    importance: PermutationImportance | None,
    decision: DecisionAnalysis | None,
    scenario_block: Block | None,
    forecast: RunForecast | None,
) -> Iterator[Block]:
    conclusion, *other_findings = findings
    yield HeadingBlock("The question")
    yield TextBlock(_describe_question(run))
    yield HeadingBlock("How good the model is")
    yield DiagnosticBlock(conclusion.message, severity=conclusion.severity)
    yield from _build_score_blocks(run)
    if forecast is not None:
        yield HeadingBlock("The forecast")
        yield from build_forecast_summary(forecast)
    if effects is not None:
        yield HeadingBlock("The main drivers")
        yield from _build_driver_blocks(effects, importance)
    recommendation = describe_recommendation(run, decision) if decision else ""
    if recommendation or scenario_block:
        yield HeadingBlock("The decision")
    if recommendation:
        yield TextBlock(recommendation)
    if scenario_block:
        coverage = format_percent(run.effective_experiment.settings.coverage)
        interval = (
            "" if run.model.target.labels else f", with the {coverage} prediction interval (low to high)"
        )
        yield TextBlock(f"The saved scenarios, as this model predicts them{interval}:")
        yield scenario_block
    yield HeadingBlock("Caveats")
    yield ListBlock(tuple(_list_caveats(run, other_findings, data_issues)))


def _describe_question(run: Run) -> str:
    target, dataset = run.model.target, run.requested_experiment.dataset
    names = format_list(list(map(quote_text, target.names)), _MAX_SUMMARIZED_TARGETS)
    source = f"It learned from {quote_text(dataset.name)}"
    if run.series is not None:
        return (
            f"How will {names} develop over the next {format_count(run.horizon, 'step')}? The model "
            f"continues the pattern of the past. {source}."
        )
    inputs = get_model_columns(run)
    subject = names
    if len(target.labels) == 2:
        subject = f"whether {names} is {' or '.join(map(quote_text, target.labels))}"
    elif target.labels:
        subject = f"which of the {len(target.labels):,} classes of {names} a row belongs to"
    return (
        f"How well can we predict {subject}, and what drives it? "
        f"The model uses {format_count(len(inputs), 'input')}. "
        f"{source}, with {format_count(len(run.split.final_rows), 'training row')}."
    )


def _build_score_blocks(run: Run) -> Iterator[Block]:
    if (evaluation := evaluate_run(run.at_horizon)) is None:
        return
    names, sentences = run.model.target.names, [describe_test_method(evaluation)]
    for target_index in range(min(len(names), _MAX_SUMMARIZED_TARGETS)):
        tiles = build_score_tiles(evaluation, target_index)
        yield MetricsBlock(tuple((tile.name, tile.value, tile.note) for tile in tiles if tile.is_test_score))
    predictions, actual = evaluation.out_of_fold.predictions, evaluation.run.test_targets
    if len(names) == 1 and not run.model.target.labels and len(actual) >= _MIN_ROWS_FOR_ERROR_QUANTILES:
        with np.errstate(all="ignore"):
            median, high = map(format_number, np.quantile(np.abs(predictions - actual), [0.5, 0.9]))
        sentences.append(
            f"Half of the predictions were within {median} of the actual value, and 9 in 10 within {high}."
        )
    yield TextBlock(" ".join(sentences))


def _build_driver_blocks(effects: Effects, importance: PermutationImportance | None) -> Iterator[Block]:
    rankings = rank_drivers(effects, importance)[:PANEL_COLUMN_COUNT]
    count_per_target = PANEL_COLUMN_COUNT // len(rankings)
    drivers = [driver for clear_drivers, _ in rankings for driver in clear_drivers[:count_per_target]]
    yield from (
        build_driver_panels(drivers) if drivers else [TextBlock("No input has a clear effect on test rows.")]
    )


def _list_caveats(
    run: Run, findings: Sequence[Diagnostic], data_issues: Sequence[DataIssue]
) -> Iterator[str]:
    for finding in findings:
        if finding.severity is not Severity.GOOD and finding.code is not DiagnosticCode.RELATIVE_VARIANCE:
            yield finding.message
    messages = [issue.message for issue in data_issues if issue.is_warning]
    yield from messages[:_MAX_DATA_ISSUE_COUNT]
    if omitted_messages := messages[_MAX_DATA_ISSUE_COUNT:]:
        yield f"The table has {format_count(len(omitted_messages), 'more warning')}."
    if run.series is not None:
        yield "The forecast assumes that past patterns continue. It cannot foresee new events."
        return
    yield "The drivers are associations in the table. Changing an input need not change the outcome."
    yield "Each effect is an average over the rows. For a single row it can be larger, smaller or reversed."
    yield "The results hold for rows like those in the table, not for other ranges or changed conditions."
