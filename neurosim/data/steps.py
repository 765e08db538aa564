"""The stored preparation steps. `preparation.py` applies them in order."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FormulaStep:
    """Adds `column`, computed by `formula`."""

    column: str
    formula: str
    # Whether a numeric result, such as a month number, is converted to categories.
    is_category: bool = False


@dataclass(frozen=True)
class FilterStep:
    """Excludes the rows for which `formula` is not true. Prediction inputs are never filtered."""

    formula: str


@dataclass(frozen=True)
class MergeStep:
    """Replaces each of `labels` in `column` by `merged_label`."""

    column: str
    labels: tuple[str, ...]
    merged_label: str


@dataclass(frozen=True)
class OrderStep:
    """Declares the order of the categories of `column`. Those not in `labels` come last."""

    column: str
    labels: tuple[str, ...]


Step = FormulaStep | FilterStep | MergeStep | OrderStep
