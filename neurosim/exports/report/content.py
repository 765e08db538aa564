"""Composes a run's report from the same diagnostics that the GUI displays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress
from neurosim.data.issues import find_data_issues
from neurosim.exports.formats import get_default_title
from neurosim.exports.report import experiment_sections, result_sections
from neurosim.exports.report.blocks import (
    Block,
    CodeBlock,
    DiagnosticBlock,
    Report,
    Section,
    TableBlock,
    TextBlock,
)
from neurosim.exports.report.decision_section import build_decision_section
from neurosim.exports.report.effect_sections import build_effects_section, build_importance_section
from neurosim.exports.report.forecast_section import build_forecast_section
from neurosim.exports.report.lipschitz_section import build_lipschitz_section
from neurosim.exports.report.scenario_section import build_scenario_section, build_scenario_summary
from neurosim.exports.report.summary_section import build_summary_section
from neurosim.forecasting.forecast import compute_forecast
from neurosim.inspection.effects import compute_effects
from neurosim.inspection.permutation_importance import compute_permutation_importance
from neurosim.inspection.scenarios import predict_scenarios
from neurosim.lipschitz.analysis import analyze_run_quickly
from neurosim.presentation.decision import analyze_decision
from neurosim.presentation.diagnostics import Severity
from neurosim.presentation.forecasting import build_series_diagnostics
from neurosim.presentation.run_diagnostics import build_conclusions
from neurosim.project.run import Run
from neurosim.project.scenario import Scenario
from neurosim.pruning.formula import build_formula
from neurosim.settings.report import REPORT_SECTIONS, ReportOptions


def compose_report(
    run: Run, options: ReportOptions, scenarios: Sequence[Scenario] = ()
) -> ProgressGenerator[tuple[Report, dict[str, Any]]]:
    """Return the report of `run` and the newly computed analyses, keyed by `Run` field name."""
    keys, errors = set(options.sections), dict[str, UserError]()

    def compute_if_needed[T](
        key: str, is_needed: bool, operation: ProgressGenerator[T], start: float, end: float
    ) -> ProgressGenerator[T | None]:
        """Run `operation` if `is_needed`. A failure affects the section `key` only."""
        try:
            return (yield from scale_progress(operation, start, end)) if is_needed else None
        except UserError as error:
            errors[key] = error
            return None

    data_issues = yield from scale_progress(find_data_issues(run.requested_experiment.dataset), 0.0, 0.05)
    # The inputs of a time-series model are generated lag features, whose effects are uninformative.
    has_effects = run.series is None and bool(keys & {"summary", "effects"})
    importance = run.importance or (
        yield from compute_if_needed(
            "importance", has_effects or "importance" in keys, compute_permutation_importance(run), 0.05, 0.5
        )
    )
    effects = yield from compute_if_needed("effects", has_effects, compute_effects(run), 0.5, 0.7)
    analysis = yield from compute_if_needed(
        "lipschitz", "lipschitz" in keys, analyze_run_quickly(run), 0.7, 0.9
    )
    forecast = (
        (yield from scale_progress(compute_forecast(run, run.horizon), 0.9, 0.95)) if run.series else None
    )
    has_scenarios = bool(scenarios) and run.series is None and "scenarios" in keys
    predictions = yield from compute_if_needed(
        "scenarios", has_scenarios, predict_scenarios(run, scenarios), 0.9, 0.95
    )
    scenario_block = build_scenario_summary(predictions, scenarios) if predictions else None
    findings = (*build_conclusions(run), *(build_series_diagnostics(run) if run.series else ()))
    decision = analyze_decision(run)
    # Each value is a generator, so an omitted section costs nothing.
    blocks_by_key: dict[str, Iterable[Block]] = {
        "summary": build_summary_section(
            run, findings, data_issues, effects, importance, decision, scenario_block, forecast
        ),
        "forecast": build_forecast_section(run, forecast, "summary" in keys) if forecast else (),
        "decision": build_decision_section(run, decision),
        "scenarios": build_scenario_section(predictions, scenarios) if predictions else (),
        "effects": build_effects_section(effects, importance, "summary" in keys) if effects else (),
        "importance": build_importance_section(importance) if importance else (),
        "test": result_sections.build_test_section(
            run, findings, forecast.main_forecast if forecast else None
        ),
        "formula": _build_formula_section(run),
        "data": experiment_sections.build_data_section(run, data_issues),
        "network": experiment_sections.build_network_section(run),
        "search": result_sections.build_search_section(run),
        "training": result_sections.build_training_section(run),
        "lipschitz": build_lipschitz_section(analysis, run),
    }
    for key, error in errors.items():
        blocks_by_key[key] = [
            DiagnosticBlock(f"This could not be computed. {error}", severity=Severity.WARNING)
        ]
    appendix: list[Block] = []
    sections = []
    for key in options.sections:
        yield Progress("Composing the report", 0.95)
        section_blocks = appendix if key == "appendix" else blocks_by_key[key]
        if key not in ("summary", "appendix"):
            section_blocks = _move_long_tables(section_blocks, appendix, "appendix" in keys)
        if blocks := tuple(section_blocks):
            sections.append(Section(REPORT_SECTIONS[key], blocks))
    if not sections:
        raise UserError(f"{run.name} has nothing for the chosen sections ({format_list(options.sections)}).")
    dataset_name = run.requested_experiment.dataset.name
    report = Report(
        options.title.strip() or get_default_title(run),
        f"{run.name} · {dataset_name} · made with neurosim on {date.today().isoformat()}",
        tuple(sections),
        tuple(filter(str.strip, options.notes.splitlines())),
        has_summary="summary" in keys,
    )
    return report, {"importance": importance} if importance is not run.importance else {}


def _move_long_tables(blocks: Iterable[Block], appendix: list[Block], has_appendix: bool) -> Iterator[Block]:
    """Yield `blocks`, with each long or detailed table appended to `appendix` and replaced by a reference.

    Without an appendix, long tables stay in place, and detailed ones are omitted.
    """
    for block in blocks:
        if not (isinstance(block, TableBlock) and (block.is_detail or (block.is_long and has_appendix))):
            yield block
        elif has_appendix:
            label = f"Table A{len(appendix) + 1}"
            appendix.append(replace(block, title=f"{label}. {block.title}"))
            yield TextBlock(f"{block.title}: see {label} in the appendix.", is_note=True)


def _build_formula_section(run: Run) -> Iterator[Block]:
    if run.pruning_provenance:
        model_formula = build_formula(run.model)
        yield CodeBlock(model_formula.lines)
        yield TextBlock(" ".join(model_formula.notes), is_note=True)
