"""Report sections on what drives the predictions: effects and permutation importance."""

from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from neurosim.core.formatting import format_count, quote_text, truncate_text
from neurosim.exports.report.blocks import (
    Block,
    FigureBlock,
    HeadingBlock,
    PanelsBlock,
    TextBlock,
    build_diagnostic_block,
    build_table_block,
    convert_table_to_block,
)
from neurosim.inspection.effects import Effects, InputEffect
from neurosim.plots.effects import build_effect_figure
from neurosim.plots.importance import build_importance_figure
from neurosim.presentation.effects import (
    METHOD_EXPLANATION,
    EffectScale,
    describe_collinearity,
    describe_effect,
    is_clear_effect,
)
from neurosim.presentation.inspection import build_importance_table, summarize_importance
from neurosim.project.results.inspection import PermutationImportance

PANEL_COLUMN_COUNT = 3
_PANEL_HEIGHT_INCHES, _MAX_PANEL_BAR_COUNT, _MAX_PANEL_TITLE_LENGTH = 1.75, 6, 60
_MAX_PANEL_COUNT, _MAX_PLOTTED_TARGETS, _MAX_BAR_COUNT = 9, 6, 15

# An input's effect, and the quantity on which it is shown.
type Driver = tuple[InputEffect, EffectScale]


def rank_drivers(
    effects: Effects, importance: PermutationImportance | None
) -> list[tuple[list[Driver], list[Driver]]]:
    """Return, for each target, the inputs with a clear effect and the others, the largest effect first.

    With several classes, an input is shown on the class whose probability it changes most.
    """
    is_classification, rankings = bool(effects.model.target.labels), []
    for outputs in (
        [effects.main_outputs] if is_classification else batched(effects.main_outputs, 1, strict=True)
    ):
        clear_drivers: list[Driver] = []
        other_drivers: list[Driver] = []
        for effect in effects.rank_inputs(outputs):
            output_index = outputs[effect.sizes[list(outputs)].argmax()]
            is_clear = is_clear_effect(effects, effect, output_index, importance)
            (clear_drivers if is_clear else other_drivers).append(
                (effect, EffectScale(effects.model, output_index))
            )
        rankings.append((clear_drivers, other_drivers))
    return rankings


def _describe_driver(effect: InputEffect, scale: EffectScale) -> str:
    return f"{describe_effect(effect, scale)} {describe_collinearity(effect)}".strip()


def build_driver_panels(drivers: Sequence[Driver]) -> Iterator[Block]:
    """Yield rows of plots, of which those that show the same quantity share one scale."""
    panels = [
        FigureBlock(
            _describe_driver(effect, scale),
            build_effect_figure(
                effect,
                scale,
                [other for other, other_scale in drivers if other_scale == scale],
                _MAX_PANEL_BAR_COUNT,
                is_compact=True,
            ),
            _PANEL_HEIGHT_INCHES,
            truncate_text(effect.name, _MAX_PANEL_TITLE_LENGTH),
        )
        for effect, scale in drivers
    ]
    column_count = PANEL_COLUMN_COUNT if len(panels) > 2 else 2
    yield from (PanelsBlock(row, column_count) for row in batched(panels, column_count, strict=False))


def build_effects_section(
    effects: Effects, importance: PermutationImportance | None, has_summary: bool
) -> Iterator[Block]:
    rankings = rank_drivers(effects, importance)[:_MAX_PLOTTED_TARGETS]
    # The summary plots the largest effects on a single target.
    skipped_count = PANEL_COLUMN_COUNT * (has_summary and len(rankings) == 1)
    yield TextBlock(METHOD_EXPLANATION + " The largest effects are on the first page." * bool(skipped_count))
    panel_count = _MAX_PANEL_COUNT if len(rankings) == 1 else PANEL_COLUMN_COUNT
    for name, (clear_drivers, other_drivers) in zip(effects.model.target.names, rankings, strict=False):
        if len(rankings) > 1:
            yield HeadingBlock(name)
        yield from build_driver_panels(clear_drivers[skipped_count:panel_count])
        if other_drivers:
            yield TextBlock(
                f"No clear effect on test rows was found for {format_count(len(other_drivers), 'input')}.",
                is_note=True,
            )
        if remaining_drivers := clear_drivers[panel_count:]:
            rows = [(driver[0].name, _describe_driver(*driver)) for driver in remaining_drivers]
            title = f"Smaller effects on {quote_text(name)}"
            yield build_table_block(("Input", "Effect"), rows, title=title, is_detail=True)


def build_importance_section(importance: PermutationImportance) -> Iterator[Block]:
    for target_index, name in enumerate(importance.targets):
        yield build_diagnostic_block(summarize_importance(importance, target_index))
        is_plotted = (
            target_index < _MAX_PLOTTED_TARGETS
            and np.isfinite(importance.error_increases[target_index]).all()
        )
        if is_plotted:
            figure = build_importance_figure(importance, target_index, _MAX_BAR_COUNT)
            height_inches = 0.9 + 0.17 * min(len(importance.columns), _MAX_BAR_COUNT)
            yield FigureBlock(f"{figure.title}. Lines are 95% intervals.", figure, height_inches)
        if not is_plotted or len(importance.columns) > _MAX_BAR_COUNT:
            title = f"Permutation importance for {quote_text(name)}"
            yield convert_table_to_block(build_importance_table(importance, target_index), title=title)
