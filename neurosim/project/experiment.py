"""`Experiment`: a dataset plus settings, which together determine a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from neurosim.analysis.metrics import METRICS, Metric, get_default_metric
from neurosim.core.arrays import Indices
from neurosim.data.dataset import Dataset, Role, Task
from neurosim.data.encoding import TableEncoder, find_label_indices, fit_encoder
from neurosim.data.reading.labels import get_natural_sort_key
from neurosim.data.roles import with_roles_assigned
from neurosim.data.splits import SplitMethod, Splitter
from neurosim.data.table import Column, Table
from neurosim.data.target_encoding import count_effects
from neurosim.engine.fit_request import Architecture, Objective, TrainingConfig
from neurosim.interpreters import INTERPRETERS, Interpreter
from neurosim.settings.automatic_values import uses_automatic_bins
from neurosim.settings.context import FitContext
from neurosim.settings.settings import Settings
from neurosim.settings.spec import Artifact, get_setting_specs

_ENCODER_SAMPLE_SIZE = 20_000


@dataclass(frozen=True, eq=False)
class Experiment:
    """A dataset with settings, which resolves their automatic values. See `validate_experiment`."""

    dataset: Dataset
    settings: Settings = Settings()  # noqa: RUF009
    # The test rows of the "file" test method.
    test_table: Table | None = None
    # Whether the rows are a time series, oldest first.
    is_time_ordered: bool = False
    # See `RegressionTargets.scale_column`.
    scale_column: str | None = None

    @property
    def is_classification(self) -> bool:
        return self.dataset.task is Task.CLASSIFICATION

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The input columns, without those named by a setting with `excludes_input`."""
        special = [
            self.dataset.table.find_column(name)
            for name, specs in self.settings.get_column_specs().items()
            if any(spec.excludes_input for spec in specs)
        ]
        return tuple(column for column in self.dataset.inputs if column not in special)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The class labels of the usable rows, in an order that is independent of the row order."""
        if not self.is_classification or not self.dataset.targets:
            return ()
        target = self.dataset.targets[0].take(self.dataset.usable_rows).as_category()
        labels = [target.labels[code] for code in np.unique(target.values)]
        is_ordered = target.is_ordered or not self.dataset.targets[0].is_labeled
        return tuple(labels if is_ordered else sorted(labels, key=get_natural_sort_key))

    @cached_property
    def class_indices(self) -> Indices:
        """Each row's index into `labels`."""
        return find_label_indices(self.dataset.targets[0], self.labels)

    @property
    def special_roles(self) -> dict[str, str]:
        """The role label, by column name, of each column that a setting takes out of the inputs."""
        return {
            column.name: spec.column_role
            for name, specs in self.settings.get_column_specs().items()
            for spec in specs
            if spec.excludes_input
            and (column := self.dataset.table.find_column(name))
            and column not in self.dataset.targets
        }

    @cached_property
    def deselected_inputs(self) -> tuple[Column, ...]:
        """The columns that were left out for their low importance, and have not been restored since."""
        names = self.settings.deselected_inputs
        return tuple(
            column for column in self.dataset.get_columns_by_role(Role.IGNORED) if column.name in names
        )

    @property
    def _is_series(self) -> bool:
        return self.is_time_ordered or self.settings.forecast

    @cached_property
    def _groups(self) -> Indices | None:
        if self.settings.group_column:
            codes = self.dataset.table[self.settings.group_column].as_category().values
            return np.where(codes >= 0, codes, -1 - np.arange(len(codes)))
        if self._is_series:
            return None
        row_groups = self.dataset.duplicate_groups if self.settings.same_entities else self.dataset.row_groups
        return row_groups.groups if row_groups else None

    @cached_property
    def time_order_column(self) -> Column | None:
        """The date column along which a table that is no series is split, or None for a random split."""
        dataset, order = self.dataset, self.settings.test_order
        if self._is_series or order == "random" or not dataset.ordering_dates:
            return None
        column = (
            dataset.find_drift_column(self._groups) if self.settings.group_column else dataset.drift_column
        )
        return column or (dataset.ordering_dates[0] if order == "time" else None)

    @cached_property
    def splitter(self) -> Splitter:
        strata = self.class_indices if self.is_classification else None
        times = None
        if column := self.time_order_column:
            times = np.where(column.missing, np.nanmin(column.values), column.values)
        return Splitter(
            self.dataset.table.row_count,
            self.dataset.usable_rows,
            strata,
            self._groups,
            self.is_time_ordered,
            times,
        )

    def with_inputs(self, inputs: Sequence[Column]) -> Experiment:
        """Return a copy that has `inputs` as its only inputs, and splits its rows in the same way."""
        roles = dict.fromkeys(self.inputs, Role.IGNORED) | dict.fromkeys(inputs, Role.INPUT)
        changed = replace(self, dataset=with_roles_assigned(self.dataset, roles))
        changed.__dict__["splitter"] = self.splitter
        return changed

    def fit_encoder(self, rows: Indices, row_count: int | None = None) -> TableEncoder:
        """If `rows` is a subsample, `row_count` is the size of the whole sample."""
        settings = self.settings
        return fit_encoder(
            self.inputs,
            rows,
            settings.scaling,
            settings.soft_clip,
            settings.filling,
            settings.recodings,
            clips_only_outside_range=not self.is_classification,
            effect_count=count_effects(len(self.labels) or len(self.dataset.targets), self.is_classification),
            bin_count=self.resolve_setting("bins", FitContext(row_count or len(rows))),
        )

    @cached_property
    def sample_encoder(self) -> TableEncoder:
        """An encoder fitted on a subsample, for sizing only: it sees test rows, so no model may use it."""
        rows = self.dataset.usable_rows
        return self.fit_encoder(
            rows[:: 1 + len(rows) // _ENCODER_SAMPLE_SIZE] if len(rows) else np.arange(1), len(rows)
        )

    @cached_property
    def feature_count(self) -> int:
        """The approximate number of encoded input features."""
        return len(self.sample_encoder.feature_names)

    def build_interpreter(self, class_count: int | None = None) -> Interpreter:
        return INTERPRETERS[self.settings.interpreter](class_count or len(self.labels))

    @property
    def interpreter(self) -> Interpreter | None:
        """The interpreter of all `labels`; None for regression."""
        return self.build_interpreter() if self.is_classification else None

    @property
    def output_count(self) -> int:
        return interpreter.output_count if (interpreter := self.interpreter) else len(self.dataset.targets)

    def resolve_setting(self, name: str, fit: FitContext | None = None) -> Any:
        """Return the value of setting `name`, computed if automatic. `fit` defaults to all usable rows."""
        spec, value = get_setting_specs(Settings)[name], getattr(self.settings, name)
        if spec.automatic is None or not spec.is_automatic(value):
            return value
        return spec.automatic(self, fit or self._build_fit_context())

    def _build_fit_context(self, row_count: int | None = None, **overrides: Any) -> FitContext:
        return FitContext(row_count or max(1, len(self.dataset.usable_rows)), **overrides)

    @property
    def output_activation(self) -> str:
        return str(self.resolve_setting("output_activation"))

    @property
    def member_count(self) -> int:
        return int(self.resolve_setting("members"))

    @property
    def measure(self) -> str:
        return str(self.resolve_setting("measure"))

    @property
    def metric(self) -> Metric:
        """The metric of the setting `score`."""
        return METRICS[self.resolve_setting("score")]

    @property
    def default_metric(self) -> Metric:
        """Accuracy or RMSE, whatever the setting `score`."""
        return get_default_metric(self.is_classification)

    @property
    def split_method(self) -> SplitMethod:
        return SplitMethod(self.resolve_setting("test"))

    def resolve_epsilon(self, interpreter: Interpreter) -> float:
        return float(self.resolve_setting("epsilon", self._build_fit_context(interpreter=interpreter)))

    def resolve_class_tolerance(self, interpreter: Interpreter) -> tuple[float, ...]:
        """Return each output's tolerance: the change that a prediction with margin ε survives."""
        tolerance = (
            self.settings.tolerance or self.resolve_epsilon(interpreter) * interpreter.stability_factor
        )
        return (tolerance,) * interpreter.output_count

    def resolve_architecture(
        self, row_count: int | None = None, output_count: int | None = None
    ) -> Architecture:
        """Return the architecture for `row_count` training rows; by default, all usable rows."""
        settings = self.settings
        hidden = self.resolve_setting("hidden", self._build_fit_context(row_count, output_count=output_count))
        layer_indices = range(len(hidden))
        activations, steepness = settings.activation or Settings.activation, settings.steepness or (1.0,)
        return Architecture(
            hidden,
            (*(activations[min(i, len(activations) - 1)] for i in layer_indices), self.output_activation),
            (*(steepness[min(i, len(steepness) - 1)] for i in layer_indices), settings.output_steepness),
            self.member_count,
        )

    @cached_property
    def parameter_count(self) -> int:
        """The number of weights and biases of one ensemble member."""
        sizes = np.array([self.feature_count, *self.resolve_architecture().hidden_sizes, self.output_count])
        return int((sizes[:-1] + 1) @ sizes[1:])

    @property
    def training_config(self) -> TrainingConfig:
        return TrainingConfig(
            **{name: getattr(self.settings, name) for name in TrainingConfig.__dataclass_fields__}
        )

    def build_objective(
        self, interpreter: Interpreter | None, tolerance: tuple[float, ...] = ()
    ) -> Objective:
        if interpreter is None:
            return Objective(self.measure, tolerance)
        nearest = partial(interpreter.project_outputs, epsilon=self.resolve_epsilon(interpreter))
        return Objective(self.measure, tolerance, interpreter.skips_zero_targets, nearest)

    def with_settings(self, settings: Settings) -> Experiment:
        """Return a copy with `settings`, keeping the cached properties that remain valid."""
        changed = replace(self, settings=settings)
        has_same_encoding = Artifact.ENCODER not in self.settings.find_invalidated_artifacts(
            settings
        ) and uses_automatic_bins(self) == uses_automatic_bins(changed)
        cached_names = (
            "labels",
            "class_indices",
            *(("feature_count", "sample_encoder") if has_same_encoding else ()),
        )
        changed.__dict__.update({name: self.__dict__[name] for name in cached_names if name in self.__dict__})
        return changed
