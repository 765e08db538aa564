"""`SettingSpec`: the single declaration of a setting's field, flag, validation and dependencies."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, Flag, auto
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list
from neurosim.data.table import ColumnType, Table
from neurosim.settings.context import ExperimentView, FitContext


class Artifact(Flag):
    """The computed results that a change of a setting can invalidate."""

    NONE = 0
    MODEL = auto()  # A trained run. A setting that does not invalidate it is live.
    SAMPLE = auto()  # The encoded training rows and targets, and their empirical Lipschitz constant.
    ENCODER = auto()  # The input encoder that an `Experiment` caches.
    SPLIT = auto()  # An earlier run's assignment of rows to folds.


class ReportPolicy(Enum):
    """When the report's table of settings lists a setting."""

    IF_CHANGED = auto()
    IF_APPLICABLE = auto()  # Also at its default, if `applies_when` is true.
    NEVER = auto()  # The report's text describes it.


@dataclass(frozen=True)
class SettingSpec:
    label: str
    help: str
    # bool, int, float or str; `object` for a setting with a custom editor and no command-line flag.
    type: type
    page: str
    is_advanced: bool = True
    # Whether the value is a tuple of `type`.
    is_sequence: bool = False
    minimum: float = -math.inf
    maximum: float = math.inf
    # Maps each stable key to its display label.
    choices: Mapping[str, str] | None = None
    # Display label of `None`, such as "Automatic"; empty if `None` is not allowed.
    none_label: str = ""
    default: Any = None
    # Formats a value of type `object` for the report.
    formatter: Callable[[Any], str] | None = None
    report_policy: ReportPolicy = ReportPolicy.IF_CHANGED

    # Whether the form shows the setting. Receives the experiment, or for other classes than `Settings`
    # the instance that holds the setting.
    applies_when: Callable[[Any], bool] = lambda _: True
    # Computes the value that `default` stands for. See `Experiment.resolve_setting`.
    automatic: Callable[[ExperimentView, FitContext], Any] | None = None
    invalidates: Artifact = Artifact.MODEL | Artifact.SAMPLE
    # Receives (trained, new) experiments; true if a change needs no retraining despite `Artifact.MODEL`.
    is_live_when: Callable[[ExperimentView, ExperimentView], bool] = lambda trained, new: False
    # Whether a change also applies to the runs that are not current. The setting must be live.
    is_shared_by_runs: bool = False

    # Returns why a key of `choices` is unsupported, or None. It may raise `UserError` instead.
    check_choice: Callable[[ExperimentView, str], str | None] | None = None
    # `validate_experiment` runs `check_choice` in ascending order of this value, and skips it if None.
    check_order: int | None = 0
    # Whether it returns to `default` when a change of another setting makes `check_choice` fail.
    resets_if_unsupported: bool = False
    # Whether it returns to `default` when the task or the interpreter changes.
    is_task_dependent: bool = False

    # Whether the value (each item, if `is_sequence`) names a column. Names of missing columns are reset.
    is_column_name: bool = False
    # The types of the columns that the form offers.
    column_types: tuple[ColumnType, ...] = tuple(ColumnType)
    # The report's label for the use of the named column. A column with a role must exist in training.
    column_role: str = ""
    # Whether the named column is removed from the inputs.
    excludes_input: bool = False
    # For a sequence of objects: returns the name of the column that an item refers to.
    get_item_column: Callable[[Any], str] | None = None

    # Whether every preset sets it, to `default` unless the preset gives a value.
    is_in_presets: bool = False
    # Whether `Preset.matches` compares it. Requires `is_in_presets`.
    identifies_preset: bool = False

    def is_live(self, trained: ExperimentView, new: ExperimentView) -> bool:
        """Return whether the value in `new` applies to a run of `trained` without retraining."""
        return Artifact.MODEL not in self.invalidates or self.is_live_when(trained, new)

    def is_automatic(self, value: Any) -> bool:
        return self.automatic is not None and value == self.default

    def restrict_to_table(self, value: Any, table: Table) -> Any:
        """Return `value` without its references to columns that `table` lacks."""
        if value is None or not (self.is_column_name or self.get_item_column):
            return value
        if isinstance(value, tuple):
            get_column = self.get_item_column or str
            return tuple(item for item in value if table.find_column(get_column(item)))
        return value if table.find_column(value) else self.default

    def validate_value(self, value: Any) -> Any:
        """Return `value` converted to its stored type. Raise `UserError` if it is invalid."""
        if self.type is object or (value is None and self.none_label):
            return value
        if self.is_sequence:
            return tuple(map(self._validate_item, value if isinstance(value, tuple | list) else [value]))
        return self._validate_item(value)

    def parse_value(self, text: str) -> Any:
        """Parse and validate `text`. Sequence items are separated by commas."""
        if self.none_label and text.strip().lower() == "auto" and not self.is_column_name:
            return None
        if self.is_sequence:
            parts = [] if text.strip().lower() in ("", "0", "none") else text.split(",")
            return self.validate_value([self._parse_item(part) for part in parts])
        return self.validate_value(self._parse_item(text))

    def format_value(self, value: Any) -> str:
        if value is None:
            return self.none_label.lower()
        if self.formatter:
            return self.formatter(value)
        if isinstance(value, tuple):
            return ", ".join(map(self.format_value, value)) or "none"
        if isinstance(value, bool):
            return "on" if value else "off"
        if self.choices:
            return self.choices[value]
        return f"{value:g}" if isinstance(value, float) else str(value)

    def _parse_item(self, text: str) -> Any:
        if self.type is str:
            return text.strip().lower() if self.choices else text
        try:
            return self.type(text)
        except ValueError:
            return text

    def _validate_item(self, value: Any) -> Any:
        if self.choices is not None:
            is_valid, expected = (
                isinstance(value, str) and value in self.choices,
                format_list(list(self.choices), 20),
            )
            expected = f"one of {expected}"
        elif self.type in (int, float):
            is_number = isinstance(value, Integral if self.type is int else Real)
            is_valid = is_number and self.minimum <= value <= self.maximum
            noun = "a whole number" if self.type is int else "a number"
            expected = f"{noun} from {self.minimum:,.10g} to {self.maximum:,.10g}"
        else:
            is_valid, expected = isinstance(value, self.type), "on or off" if self.type is bool else "text"
        if not is_valid:
            raise UserError(f"{self.label} must be {expected}, not {value!r}.")
        return self.type(value)


def define_setting[T](default: T, label: str, help: str, type: type, page: str, **spec_options: Any) -> T:
    """Return a dataclass field with `default` whose metadata holds a `SettingSpec`."""
    spec = SettingSpec(label, help, type, page, default=default, **spec_options)
    return field(default=default, metadata={"spec": spec})


@cache
def get_setting_specs(settings_class: type) -> dict[str, SettingSpec]:
    """Return the `SettingSpec` of each field of `settings_class`, by field name."""
    return {setting_field.name: setting_field.metadata["spec"] for setting_field in fields(settings_class)}


class ValidatedSettings:
    """Base class of frozen dataclasses that validate each field against its `SettingSpec`."""

    def _get_specs(self) -> dict[str, SettingSpec]:
        settings_class: type = type(self)
        return get_setting_specs(settings_class)

    def __post_init__(self) -> None:
        for name, spec in self._get_specs().items():
            object.__setattr__(self, name, spec.validate_value(getattr(self, name)))

    def find_invalidated_artifacts(self, other: Self) -> Artifact:
        """Return the artifacts that are invalidated by the settings whose values differ in `other`."""
        invalidated = Artifact.NONE
        for name, spec in self._get_specs().items():
            if getattr(self, name) != getattr(other, name):
                invalidated |= spec.invalidates
        return invalidated

    def get_column_specs(self) -> dict[str, list[SettingSpec]]:
        """Return each column name that a setting holds, with the specs of the settings that hold it."""
        specs_by_column: dict[str, list[SettingSpec]] = {}
        for name, spec in self._get_specs().items():
            if spec.is_column_name and (value := getattr(self, name)):
                for column_name in value if spec.is_sequence else (value,):
                    specs_by_column.setdefault(column_name, []).append(spec)
        return specs_by_column
