"""The sampling interval of a time series and its calendar: business days, opening hours and month ends."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.core.formatting import format_count, format_number
from neurosim.data.table import SECONDS_PER_DAY, Column, ColumnType

SECONDS_PER_WEEK = 7 * SECONDS_PER_DAY
_DAYS_PER_YEAR = 365.25
_FIRST_MONDAY = 4 * SECONDS_PER_DAY  # 1970-01-05
_SECOND_UNITS = {SECONDS_PER_WEEK: "week", SECONDS_PER_DAY: "day", 3600: "hour", 60: "minute", 1: "second"}
_ONE_DAY, _ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_MONTH_UNITS = {12: "year", 3: "quarter", 1: "month"}
# With more steps per source row, most of the series would be imputed.
_MAX_STEPS_PER_ROW = 3
# A weekly schedule must close this fraction of the week, and the series must fill this fraction of its slots.
_MIN_CLOSED_FRACTION, _MIN_FILLED_FRACTION = 0.1, 0.8
# From this many weeks on, each weekday can have its own opening hours.
_MIN_WEEKS_FOR_SCHEDULE = 2.5
_MAX_CYCLE_LENGTH = 11_000


class TimeUnit(StrEnum):
    NUMBER = "number"
    SECOND = "second"
    WEEKDAY = "weekday"
    MONTH = "month"
    # One open slot of a weekly schedule.
    SLOT = "slot"


class Period(StrEnum):
    """A calendar period to which rows are aggregated."""

    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"


_PERIOD_SECONDS = {Period.HOUR: 3600, Period.DAY: SECONDS_PER_DAY, Period.WEEK: SECONDS_PER_WEEK}
_PERIOD_MONTHS = {Period.MONTH: 1, Period.QUARTER: 3, Period.YEAR: 12}


@dataclass(frozen=True)
class SamplingInterval:
    """The time between rows. In an irregular series, consecutive rows count as one step apart."""

    unit: TimeUnit = TimeUnit.NUMBER
    step: float = 1.0
    is_regular: bool = True
    # For `TimeUnit.SLOT`: the open times of a week, ascending, in seconds since Monday 00:00.
    slots: tuple[float, ...] = ()
    # For `TimeUnit.MONTH`: 1 for the month's first business day, -1 for its last, 0 for a fixed day.
    business_day: int = 0

    def to_ticks(self, times: Array) -> Array:
        """Convert `times` to multiples of `unit`."""
        if self.unit is TimeUnit.MONTH:
            return to_days(times).astype("datetime64[M]").astype(float)
        if self.unit is TimeUnit.WEEKDAY:
            return np.busday_count(np.datetime64(0, "D"), to_days(times)).astype(float)
        if self.unit is TimeUnit.SLOT:
            weeks, offsets = np.divmod(times - _FIRST_MONDAY, SECONDS_PER_WEEK)
            return weeks * len(self.slots) + np.searchsorted(self.slots, offsets)
        return times

    def is_closed(self, times: Array) -> Mask:
        """Return a mask of the `times` that lie outside the weekly schedule."""
        offsets = (times - _FIRST_MONDAY) % SECONDS_PER_WEEK
        return (self.unit is TimeUnit.SLOT) & ~np.isnan(times) & ~np.isin(offsets, self.slots)

    def count_steps_between(self, times: Array) -> Array:
        """Return the whole number of steps, at least 1, between consecutive ascending `times`."""
        return np.maximum(1, np.round(np.diff(self.to_ticks(times)) / self.step))

    def count_steps_after(self, start: float, times: Array) -> Array:
        """Return the signed number of steps from `start` to each of `times`, for a regular interval."""
        return np.round((self.to_ticks(times) - self.to_ticks(np.array([start]))) / self.step).astype(int)

    def advance_times(self, times: Array, steps: Array) -> Array:
        """Return `times` advanced by `steps`."""
        offsets = steps * self.step
        if self.unit in (TimeUnit.NUMBER, TimeUnit.SECOND):
            # Round, so that steps of 0.1 give 0.3 and not 0.30000000000000004.
            decimals = 9 - int(np.floor(np.log10(self.step)))
            return np.where(offsets % 1 + times % 1 > 0, np.round(times + offsets, decimals), times + offsets)
        if self.unit is TimeUnit.SLOT:
            weeks, indices = np.divmod((self.to_ticks(times) + offsets).astype(int), len(self.slots))
            return _FIRST_MONDAY + weeks * SECONDS_PER_WEEK + np.array(self.slots)[indices]
        days, offsets = to_days(times), offsets.astype(int)
        if self.unit is TimeUnit.WEEKDAY:
            target_days = np.busday_offset(days, offsets, roll="backward")
        elif self.business_day:
            target_days = _get_business_days(
                days.astype("datetime64[M]") + offsets * _ONE_MONTH, self.business_day
            )
        else:
            months = days.astype("datetime64[M]")
            target_months = months + offsets * _ONE_MONTH
            last_day = target_months + _ONE_MONTH - _ONE_DAY
            target_days = np.where(
                _is_month_end(days), last_day, np.minimum(target_months + (days - months), last_day)
            )
        return to_seconds(target_days) + times % SECONDS_PER_DAY

    def generate_future_times(self, times: Array, step_count: int) -> Array:
        """Return the `step_count` times that follow `times`."""
        start = len(times) - 1
        if self.unit is TimeUnit.MONTH and self.is_regular:
            # The last day of a short month makes the day of the month ambiguous, so start from another row.
            start -= int(_is_month_end(to_days(times[-3:]))[::-1].argmin())
        return self.advance_times(
            np.full(step_count, times[start]), np.arange(step_count) + float(len(times) - start)
        )

    @property
    def cycle_lengths(self) -> tuple[float, ...]:
        """The step counts that equal a day, a week or a year. A year's may be fractional."""
        if not self.is_regular or self.unit is TimeUnit.NUMBER:
            return ()
        if self.unit is TimeUnit.MONTH:
            return (12 / self.step,) if self.step < 12 and not 12 % self.step else ()
        if self.unit is TimeUnit.SLOT:
            daily_counts = np.unique_counts(np.array(self.slots) // SECONDS_PER_DAY).counts
            day, week = float(daily_counts[0] * (np.ptp(daily_counts) == 0)), float(len(self.slots))
        elif self.unit is TimeUnit.WEEKDAY:
            day, week = 1 / self.step, 5 / self.step
        else:
            day, week = SECONDS_PER_DAY / self.step, SECONDS_PER_WEEK / self.step
        lengths = [length for length in (day, week) if not length % 1] + [week * _DAYS_PER_YEAR / 7]
        return tuple(length for length in dict.fromkeys(lengths) if 2 <= length <= _MAX_CYCLE_LENGTH)

    @property
    def seasonal_periods(self) -> tuple[int, ...]:
        """`cycle_lengths` as whole numbers of steps."""
        return tuple(map(round, self.cycle_lengths))

    @property
    def text(self) -> str:
        """The interval as text, such as "1 month" or "15 minutes"."""
        if self.unit is TimeUnit.SLOT:
            step = float(np.diff(self.slots).min())
            return f"{SamplingInterval(TimeUnit.SECOND, step).text} ({len(self.slots)} open a week)"
        names = {
            TimeUnit.SECOND: _SECOND_UNITS,
            TimeUnit.MONTH: _MONTH_UNITS,
            TimeUnit.WEEKDAY: {1: "weekday"},
        }
        for size, name in names.get(self.unit, {}).items():
            if not self.step % size:
                return format_count(int(self.step // size), name)
        return format_number(self.step) + " seconds" * (self.unit is TimeUnit.SECOND)


def to_days(times: Array) -> Array:
    return (times // SECONDS_PER_DAY).astype("datetime64[D]")


def to_seconds(dates: Array) -> Array:
    return dates.astype("datetime64[D]").astype(float) * SECONDS_PER_DAY


def _is_month_end(days: Array) -> Array:
    return (days + _ONE_DAY).astype("datetime64[M]") > days.astype("datetime64[M]")


def _get_business_days(months: Array, business_day: int) -> Array:
    """Return the first (`business_day` 1) or last (-1) business day of each of `months`."""
    if business_day > 0:
        return np.busday_offset(months.astype("datetime64[D]"), 0, roll="forward")
    return np.busday_offset(months + _ONE_MONTH - _ONE_DAY, 0, roll="backward")


def get_period_interval(period: Period) -> SamplingInterval:
    if period in _PERIOD_MONTHS:
        return SamplingInterval(TimeUnit.MONTH, float(_PERIOD_MONTHS[period]))
    return SamplingInterval(TimeUnit.SECOND, float(_PERIOD_SECONDS[period]))


def floor_to_period(times: Array, period: Period) -> Array:
    """Return the start of the `period` that contains each of `times`. Weeks start on Monday; NaN stays."""
    if period in _PERIOD_SECONDS:
        return times - (times - _FIRST_MONDAY) % _PERIOD_SECONDS[period]
    months = to_days(np.nan_to_num(times)).astype("datetime64[M]").astype(int)
    starts = to_seconds((months - months % _PERIOD_MONTHS[period]).astype("datetime64[M]"))
    return np.where(np.isnan(times), np.nan, starts)


def infer_sampling_interval(time: Column) -> SamplingInterval:
    """Infer the unit, step size, calendar and regularity of the `time` column."""
    times = np.unique(time.values[~time.missing])
    unit = TimeUnit.SECOND if time.column_type is ColumnType.DATE else TimeUnit.NUMBER
    if len(times) < 2:
        return SamplingInterval(unit)
    median_interval = compute_median_interval(np.diff(times))
    if (
        unit is TimeUnit.SECOND
        and median_interval >= 28 * SECONDS_PER_DAY
        and np.diff(SamplingInterval(TimeUnit.MONTH).to_ticks(times)).all()
    ):
        is_monthly = (
            np.ptp(np.diff(times)) > 0 or median_interval / SECONDS_PER_DAY % 30.44 < 1 or len(times) < 4
        )
        unit = TimeUnit.MONTH if is_monthly else unit
    elif (
        unit is TimeUnit.SECOND
        and median_interval == SECONDS_PER_DAY
        and len(times) > 7
        and np.unique(times // SECONDS_PER_DAY % 7).tolist() == [0, 1, 4, 5, 6]  # Day 0 is a Thursday.
    ):
        unit = TimeUnit.WEEKDAY
    elif unit is TimeUnit.SECOND and (schedule := _infer_schedule(times)):
        return schedule
    intervals = np.diff(SamplingInterval(unit).to_ticks(times))
    step = compute_median_interval(intervals)
    multiples = intervals / step
    is_integer = np.abs(multiples - multiples.round().clip(min=1)) < 0.2
    is_regular = bool(is_integer.mean() >= 0.9 and multiples.sum() <= _MAX_STEPS_PER_ROW * len(times))
    interval = SamplingInterval(unit, step, is_regular)
    return replace(interval, business_day=_infer_business_day(times)) if unit is TimeUnit.MONTH else interval


def _infer_business_day(times: Array) -> int:
    """Return `SamplingInterval.business_day`. Public holidays may move a few dates."""
    days = to_days(times)
    months = days.astype("datetime64[M]")
    for business_day, is_fixed_day in ((-1, _is_month_end(days)), (1, days == months)):
        is_match = days == _get_business_days(months, business_day)
        if is_match.mean() >= 0.75 and is_match.sum() > is_fixed_day.sum():
            return business_day
    return 0


def _infer_schedule(times: Array) -> SamplingInterval | None:
    """Return the weekly schedule of ascending `times`, or None if they have no closed days or hours."""
    slots, day_count = np.unique((times - _FIRST_MONDAY) % SECONDS_PER_WEEK), np.ptp(times) / SECONDS_PER_DAY
    hours = np.unique(slots % SECONDS_PER_DAY)
    if day_count < 7 * _MIN_WEEKS_FOR_SCHEDULE:
        if len(hours) < 2 or day_count < 2:
            return None
        # Too few weeks for hours per weekday. A weekday is closed only if the series skips it.
        open_days = np.unique(slots // SECONDS_PER_DAY)
        spanned_days = np.arange(*(times[[0, -1]] - _FIRST_MONDAY) // SECONDS_PER_DAY + [0, 1]) % 7
        days = np.setdiff1d(np.arange(7), np.setdiff1d(spanned_days, open_days))
        slots = (days[:, None] * SECONDS_PER_DAY + hours).ravel()
    # Timestamps with jitter repeat no slot, and a fixed interval of several days is not a schedule.
    if len(slots) < 2 or len(times) < 2.5 * len(hours) or not np.ptp(np.diff(times)):
        return None
    schedule = SamplingInterval(TimeUnit.SLOT, slots=tuple(slots.tolist()))
    closed_fraction = 1 - len(slots) * np.diff(slots).min() / SECONDS_PER_WEEK
    filled_fraction = len(times) / (np.ptp(schedule.to_ticks(times)) + 1)
    is_schedule = closed_fraction >= _MIN_CLOSED_FRACTION and filled_fraction >= _MIN_FILLED_FRACTION
    return schedule if is_schedule else None


def compute_median_interval(intervals: Array) -> float:
    """Return the lower median of `intervals`, rounded to remove floating-point subtraction error."""
    return float(f"{np.quantile(intervals, 0.5, method='lower'):.9g}")
