"""The fitted state of a forecasting run, other than the network's weights."""

from dataclasses import dataclass, fields
from statistics import mode

import numpy as np

from neurosim.analysis.autoregression import AutoregressiveModel
from neurosim.analysis.smoothing import SmoothingModel
from neurosim.core.arrays import Array, Indices, Mask
from neurosim.data.sampling import Period, SamplingInterval
from neurosim.data.time_parts import TimePart

# Blocks are as long as the horizon, unless that would leave fewer than this many.
_MIN_BLOCK_COUNT = 8


@dataclass(frozen=True)
class ExogenousFeature:
    """A column whose lagged values are inputs for forecasting the target."""

    name: str
    lags: tuple[int, ...]
    # A trending column would leave its training range, so its first differences are used.
    is_differenced: bool = False
    # Past the end of the series it is extrapolated as an AR(1) process with `mean` and coefficient
    # `persistence`.
    mean: float = 0.0
    persistence: float = 0.0

    @property
    def is_known(self) -> bool:
        """Whether the column is known in advance, and so used at lag 0."""
        return 0 in self.lags


@dataclass(frozen=True, eq=False)
class LagFeatureSpec:
    """Defines the network's lag features, and the linear forecast whose residual the network predicts."""

    target: str
    lag_count: int
    linear_model: AutoregressiveModel
    # The lags that are network inputs; `linear_model` may use all `lag_count` lags.
    network_lags: tuple[int, ...] = ()
    exogenous_features: tuple[ExogenousFeature, ...] = ()
    # If several series share the network: the RMS residual of `linear_model`, the unit of the lag features.
    residual_scale: float | None = None

    @property
    def required_history(self) -> int:
        """The minimum number of preceding steps that a row needs."""
        return max(self.lag_count + self.linear_model.is_integrated, self.linear_model.season)

    @property
    def lookback(self) -> int:
        """The maximum number of preceding steps that a row uses."""
        return max(self.lag_count + 1, len(self.linear_model.weights))


@dataclass(frozen=True, eq=False)
class KnownInput:
    """A column that is known in advance, with its linear effect on the target at the same step."""

    name: str
    # The labels that have an effect; empty for a numeric column.
    labels: tuple[str, ...]
    # One effect per label or, for a numeric column, the effect of one unit above `default`.
    coefficients: Array
    # The value that is assumed where a number is missing, unless `is_persistent`.
    default: float = 0.0
    # Whether a missing value repeats the previous one, as a price does.
    is_persistent: bool = False


@dataclass(frozen=True, eq=False)
class InputEffects:
    inputs: tuple[KnownInput, ...] = ()
    # Whether the effects apply to the logarithm of the target.
    is_multiplicative: bool = False


@dataclass(frozen=True, eq=False)
class SeriesModel:
    """The two components that forecast one series, and their combination. One of them may be None."""

    # The series' values in the series columns, joined; empty if the table holds one series.
    label: str
    # The autoregression that the network corrects.
    lag_spec: LagFeatureSpec | None
    smoothing: SmoothingModel | None
    effects: InputEffects
    # The weight of the corrected autoregression; `smoothing` has the rest.
    network_weight: float
    # Multiplies the standard deviations of `smoothing`; calibrated in backtests.
    interval_scale: float
    is_non_negative: bool
    # (origins, horizon): the network's absolute errors on the test rows, divided by the simulated standard
    # deviation. NaN where the actual value is missing; None without a test.
    backtest_errors: Array | None = None

    @property
    def seasons(self) -> tuple[float, ...]:
        """The seasonal periods of the dominant component, shortest first."""
        if self.lag_spec is not None and (self.smoothing is None or self.network_weight > 0.5):
            return (self.lag_spec.linear_model.season,) * (self.lag_spec.linear_model.season > 1)
        return self.smoothing.adjustment.periods if self.smoothing else ()


@dataclass(frozen=True)
class SeriesLayout:
    """How the rows of a table map to the steps of one or more series."""

    target: str
    # The name of the time axis; None if the table's row order is the time order.
    time_column: str | None
    spacing: SamplingInterval
    # The inputs that act only through their earlier values, and those that act at the same step.
    past_inputs: tuple[str, ...] = ()
    known_inputs: tuple[str, ...] = ()
    # The columns that together give the time axis; empty if it is a column of the table.
    time_parts: tuple[TimePart, ...] = ()
    series_columns: tuple[str, ...] = ()
    period: Period | None = None
    # Whether rows that share a step are summed; otherwise they are averaged.
    is_summed: bool = False
    # Whether a step without a row is 0; otherwise it is missing.
    is_absent_zero: bool = False

    @property
    def time_source_columns(self) -> tuple[str, ...]:
        """The names of the table's columns that give the time."""
        return tuple(part.column for part in self.time_parts) or tuple(filter(None, [self.time_column]))

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.past_inputs, *self.known_inputs)


@dataclass(frozen=True, eq=False)
class Backtest:
    """Rolling-origin forecasts of the test rows. Each array has one element per origin and lead time."""

    rows: Indices  # row indices into the run's lag table
    folds: Indices
    series_indices: Indices
    lead_times: Indices
    predictions: Array
    standard_deviations: Array
    last_value_predictions: Array
    # The last value where the series has no season.
    seasonal_naive_predictions: Array
    # The mean of the values before the origin.
    mean_predictions: Array

    @property
    def horizon(self) -> int:
        return int(self.lead_times.max())

    def group_by_forecast_time(self, row_times: Array) -> Indices:
        """Return a group index per entry, equal where the time and the lead time are, as across series."""
        steps = np.unique_inverse(row_times[self.rows]).inverse_indices
        return np.unique_inverse(steps * (self.horizon + 1) + self.lead_times).inverse_indices

    def assign_time_blocks(self, row_times: Array) -> Indices:
        """Return each entry's block of consecutive times. Errors within a block are not independent."""
        steps = np.unique_inverse(row_times[self.rows]).inverse_indices
        return steps // int(np.clip((steps.max() + 1) // _MIN_BLOCK_COUNT, 1, self.horizon))

    def select_entries(self, mask: Mask) -> Backtest:
        return Backtest(*(getattr(self, field.name)[mask] for field in fields(self)))


@dataclass(frozen=True, eq=False)
class SeriesFit:
    layout: SeriesLayout
    models: tuple[SeriesModel, ...]
    # Notes on the inferred time axis and on repairs to the series.
    notes: tuple[str, ...] = ()
    # None without a test.
    backtest: Backtest | None = None

    @property
    def season(self) -> int:
        """The most common shortest seasonal period of the series; 1 if most have none."""
        return mode(round(min(model.seasons, default=1)) for model in self.models)


def compute_default_horizon(season: int, step_count: int) -> int:
    """Return two seasons or 12 steps, limited by the length of the series."""
    return max(3, min(max(12, 2 * season), step_count // 3, 400))
