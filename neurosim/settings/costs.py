"""The entries of a cost matrix."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text
from neurosim.data.table import format_exact_number, normalize_name

MAX_COST = 1e15
# Maps (actual, predicted) to an amount, or lists (actual, predicted, amount).
CostSource = Mapping[tuple[Any, Any], Any] | Iterable[Any]


@dataclass(frozen=True)
class Cost:
    """The cost of predicting `predicted` for a row of class `actual`. A gain is a negative `amount`."""

    actual: str
    predicted: str
    amount: float

    def __post_init__(self) -> None:
        if not abs(self.amount) <= MAX_COST:
            raise UserError(f"A cost must be a number from {-MAX_COST:g} to {MAX_COST:g}, not {self.amount}.")


def parse_costs(source: CostSource, labels: Sequence[str]) -> tuple[Cost, ...]:
    """Validate `source` against the class `labels`. Of several entries for one outcome, the last is kept."""
    costs = {}
    try:
        entries = ((*pair, x) for pair, x in source.items()) if isinstance(source, Mapping) else source
        for entry in entries:
            actual, predicted, amount = vars(entry).values() if isinstance(entry, Cost) else entry
            outcome = match_class_label(actual, labels), match_class_label(predicted, labels)
            costs[outcome] = Cost(*outcome, _parse_amount(amount))
    except (TypeError, ValueError) as error:
        raise UserError("Each cost must be (actual class, predicted class, amount).") from error
    return tuple(costs.values())


def match_class_label(value: Any, labels: Sequence[str]) -> str:
    """Return the element of `labels` that `value` names, ignoring case and padding."""
    text = format_exact_number(value) if isinstance(value, float) and math.isfinite(value) else str(value)
    matches = [text] if text in labels else [x for x in labels if normalize_name(x) == normalize_name(text)]
    if not matches:
        known_labels = format_list(list(map(quote_text, labels)), 10)
        raise UserError(f"There is no class {quote_text(text)}. The classes are {known_labels}.")
    return matches[0]


def format_costs(costs: tuple[Cost, ...]) -> str:
    return "; ".join(f"{x.actual} predicted as {x.predicted}: {x.amount:,.10g}" for x in costs) or "none"


def _parse_amount(amount: Any) -> float:
    try:
        return float(amount)
    except (TypeError, ValueError) as error:
        raise UserError(f"A cost must be a number, such as 7 or -2.5, not {amount!r}.") from error
