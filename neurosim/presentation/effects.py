"""Sentences, tables and the JSON summary of input effects."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, format_number, quote_text, truncate_text
from neurosim.data.table import SECONDS_PER_DAY, ColumnType, Table, format_date, make_table
from neurosim.inspection.effects import Effects, InputEffect
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode
from neurosim.project.model import Model
from neurosim.project.results.inspection import PermutationImportance

METHOD_EXPLANATION = (
    "Accumulated local effects: each training row is moved to the neighboring values of the input, and the "
    "average changes in its prediction are added up. Zero is the average. It shows what the model has "
    "learned, not what causes what."
)
# A sentence describes the values between these quantiles, and categories with at least this many rows.
_TAIL_FRACTION, _MIN_CATEGORY_ROW_COUNT = 0.05, 10
# As fractions of the effect's range: the largest reversal of a monotonic curve, and the largest distance of
# a linear curve from its chord.
_MAX_REVERSAL, _MAX_NONLINEARITY = 0.2, 0.15
# An effect below this fraction of the largest one is negligible.
_MIN_RELATIVE_SIZE = 0.03
_DATE_STEPS = {"year": 365.25, "month": 365.25 / 12, "week": 7, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}


@dataclass(frozen=True)
class EffectScale:
    """The quantity that an effect changes: a target, or the probability of a class."""

    model: Model
    output_index: int

    @property
    def is_probability(self) -> bool:
        return bool(self.model.target.labels)

    @property
    def name(self) -> str:
        return self.model.target.score_names[self.output_index]

    @property
    def subject(self) -> str:
        if self.is_probability:
            return f"the probability that {quote_text(self.model.target.names[0])} is {quote_text(self.name)}"
        return f"the predicted {quote_text(self.name)}"

    @property
    def axis_title(self) -> str:
        if self.is_probability:
            return f"Effect on the probability of {quote_text(self.name)} (percentage points)"
        return f"Effect on {truncate_text(self.name, 60)}"

    @property
    def short_axis_title(self) -> str:
        return "Percentage points" if self.is_probability else "Effect"

    def get_values(self, effect: InputEffect) -> Array:
        """Return the effect in target units, or in percentage points."""
        return effect.values[:, self.output_index] * (100 if self.is_probability else 1)

    def describe_change(self, change: float, subject: str = "") -> str:
        amount = format_number(float(f"{abs(change):.2g}"))
        unit = f" percentage point{'s' * (amount != '1')}" if self.is_probability else ""
        return f"{'raises' if change > 0 else 'lowers'} {subject or self.subject} by about {amount}{unit}"


def describe_effect(effect: InputEffect, scale: EffectScale) -> str:
    """Return one sentence with the direction and size of `effect`, in the units of the table."""
    values = scale.get_values(effect)
    if not np.ptp(values):
        return f"{quote_text(effect.name)} does not change {scale.subject}."
    describe = _describe_categories if effect.grid.is_labeled else _describe_curve
    return describe(effect, values, scale)


def _describe_categories(effect: InputEffect, values: Array, scale: EffectScale) -> str:
    indices = np.flatnonzero(effect.counts >= _MIN_CATEGORY_ROW_COUNT)
    if len(indices) < 2 or not np.ptp(values[indices]):
        indices = np.arange(len(values))
    # The more frequent of the two extreme categories is the reference.
    other, reference = sorted(
        (indices[values[indices].argmax()], indices[values[indices].argmin()]), key=lambda i: effect.counts[i]
    )
    label, reference_label = (quote_text(effect.grid.format_cell(int(index))) for index in (other, reference))
    change = scale.describe_change(values[other] - values[reference])
    ending = f"; the other {len(indices) - 2} lie between" if len(indices) > 3 else ""
    return f"For {quote_text(effect.name)}, {label} instead of {reference_label} {change}{ending}."


def _describe_curve(effect: InputEffect, values: Array, scale: EffectScale) -> str:
    points, name = _select_central_points(effect, values), quote_text(effect.name)
    x, y = effect.grid.values[points], values[points]

    def format_span(start: int, end: int) -> str:
        return f"from {format_grid_value(effect, x[start])} to {format_grid_value(effect, x[end])}"

    def format_range(start: int, end: int) -> str:
        return f"{format_grid_value(effect, x[start])} and {format_grid_value(effect, x[end])}"

    rise, fall = (y - np.minimum.accumulate(y)).max(), (np.maximum.accumulate(y) - y).max()
    if min(rise, fall) > _MAX_REVERSAL * np.ptp(y):
        # The two largest movements, each between successive extremes.
        turns = sorted({0, int(y.argmin()), int(y.argmax()), len(y) - 1})
        if len(turns) == 2:
            change = scale.describe_change(y[-1] - y[0])
            return f"Moving {name} {format_span(0, -1)} {change}, with reversals on the way."
        first = int(len(turns) == 4 and abs(y[turns[3]] - y[turns[2]]) > abs(y[turns[1]] - y[0]))
        start, turn, end = turns[first : first + 3]
        return (
            f"Moving {name} {format_span(start, turn)} {scale.describe_change(y[turn] - y[start])}; going "
            f"on to {format_grid_value(effect, x[end])} {scale.describe_change(y[end] - y[turn], 'it')}."
        )
    total, fractions = y[-1] - y[0], (x - x[0]) / np.ptp(x)
    completed = (y - y[0]) / total
    if np.abs(completed - fractions).max() > _MAX_NONLINEARITY:
        # The narrowest span that holds two thirds of the change.
        widths = np.where(completed - completed[:, None] >= 2 / 3, fractions - fractions[:, None], np.inf)
        start, end = divmod(int(np.where(widths > 0, widths, np.inf).argmin()), len(x))
        ending = f", most of it between {format_range(start, end)}" if end - start < len(x) - 1 else ""
        return f"Moving {name} {format_span(0, -1)} {scale.describe_change(total)}{ending}."
    if len(x) == 2 or effect.grid.number_format.is_time:
        return f"Moving {name} {format_span(0, -1)} {scale.describe_change(total)}."
    step, step_text = _select_step(effect, float(np.ptp(x)))
    change = scale.describe_change(total * step / np.ptp(x))
    return f"Between {format_range(0, -1)}, {step_text} in {name} {change}."


def _select_central_points(effect: InputEffect, values: Array) -> Indices:
    """Return the grid indices without the sparse tails, unless the tails hold nearly all of the effect."""
    fractions = np.cumsum(effect.counts) / effect.counts.sum()
    first, last = np.searchsorted(fractions, [_TAIL_FRACTION, 1 - _TAIL_FRACTION])
    points = np.arange(first, last + 1)
    return points if np.ptp(values[points]) > np.ptp(values) / 3 else np.arange(len(values))


def _select_step(effect: InputEffect, span: float) -> tuple[float, str]:
    """Return a round increment of at most half of `span`, and its text."""
    if effect.grid.column_type is ColumnType.DATE:
        unit = next((x for x, days in _DATE_STEPS.items() if days * SECONDS_PER_DAY <= span / 2), "minute")
        return _DATE_STEPS[unit] * SECONDS_PER_DAY, f"each {unit} later"
    step = 10.0 ** math.floor(math.log10(span / 2))
    return step, " ".join(filter(None, ["every", format_number(step), effect.grid.unit, "more"]))


def format_grid_value(effect: InputEffect, value: float) -> str:
    grid = effect.grid
    span = float(np.ptp(grid.values))
    if grid.column_type is ColumnType.DATE:
        return format_date(value - value % SECONDS_PER_DAY * (span > 10 * SECONDS_PER_DAY))
    if grid.number_format.is_time:
        return grid.format_cell(int(np.searchsorted(grid.values, value)))
    magnitude = float(np.abs(grid.values).max())
    return format_number(value, 3 + max(0, int(math.log10(magnitude / span))))


def describe_collinearity(effect: InputEffect) -> str:
    if not effect.collinear_input:
        return ""
    return f"It is almost collinear with {quote_text(effect.collinear_input)}: read their effects together."


def is_clear_effect(
    effects: Effects, effect: InputEffect, output_index: int, importance: PermutationImportance | None
) -> bool:
    """Return False if `effect` is negligible, or if by `importance` its input does not help on test rows."""
    largest_size = max(other.sizes[output_index] for other in effects.inputs)
    if effect.sizes[output_index] <= _MIN_RELATIVE_SIZE * largest_size:
        return False
    if importance is None:
        return True
    target_index = effects.model.target.get_target_index(output_index)
    return bool(importance.is_significant[target_index, importance.columns.index(effect.name)])


def build_effect_diagnostics(
    effects: Effects, effect: InputEffect, output_index: int, importance: PermutationImportance | None
) -> list[Diagnostic]:
    messages = [
        describe_effect(effect, EffectScale(effects.model, output_index)),
        describe_collinearity(effect),
    ]
    if not is_clear_effect(effects, effect, output_index, importance):
        messages.append("This input makes no clear difference, so its curve may be noise.")
    return [Diagnostic(DiagnosticCode.EFFECT, text, METHOD_EXPLANATION) for text in messages if text]


def get_display_order(effect: InputEffect, scale: EffectScale) -> Indices:
    """Return the grid indices: by descending effect for unordered categories, else in grid order."""
    if effect.grid.is_labeled and not effect.grid.is_ordered:
        return np.argsort(-scale.get_values(effect), kind="stable")
    return np.arange(len(effect.counts))


def build_effect_table(effect: InputEffect, scale: EffectScale) -> Table:
    grid_table = Table((effect.grid,))
    columns = make_table(
        {
            grid_table.make_unique_name(scale.axis_title): scale.get_values(effect),
            grid_table.make_unique_name("Training rows"): effect.counts,
        }
    ).columns
    return Table((effect.grid, *columns)).take(get_display_order(effect, scale))


def find_output_indices(effects: Effects, output: str | None) -> tuple[int, ...]:
    """Return the index of the class or target called `output`, or the main outputs if it is None."""
    names = effects.model.target.score_names
    if output is not None and str(output) not in names:
        kind = "class" if effects.model.target.labels else "target"
        raise UserError(
            f"There is no {kind} {quote_text(str(output))}. Choose from {format_list(names, 20)}."
        )
    return effects.main_outputs if output is None else (names.index(str(output)),)


def summarize_effects(effects: Effects, output: str | None = None) -> list[dict[str, Any]]:
    """Return a JSON-compatible record for each output and input, the largest effect of an output first."""
    return [
        {
            "input": effect.name,
            "output": effects.model.target.score_names[index],
            "sentence": describe_effect(effect, EffectScale(effects.model, index)),
            "size": float(effect.sizes[index]),
            "collinear_with": effect.collinear_input or None,
            "values": effect.grid.values.tolist()
            if effect.grid.column_type is ColumnType.NUMBER
            else list(map(effect.grid.format_cell, range(len(effect.counts)))),
            "effects": effect.values[:, index].tolist(),
            "row_counts": effect.counts.tolist(),
        }
        for index in find_output_indices(effects, output)
        for effect in effects.rank_inputs([index])
    ]
