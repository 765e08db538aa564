"""Progress protocol: a long task is a generator that yields `Progress` and returns its result.

It yields about every 50 ms. The caller may:

- stop it with `generator.throw(StopRequested())`, repeated at every later yield. A task with a useful partial
result catches the exception and returns that result, marked as incomplete; other tasks let it propagate;
- pause it by not advancing the generator;
- request exactly n more optimizer steps with `generator.send(n)`. Only training supports this.
"""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace
from time import perf_counter

YIELD_SECONDS = 0.05


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float | None = None
    # An immutable snapshot of the partial result. Snapshots are self-contained, so the caller may skip any.
    partial: object = None


class StopRequested(Exception):
    """Thrown into a `ProgressGenerator` when the user stops the task."""


type ProgressGenerator[T] = Generator[Progress, int | None, T]


def run_to_completion[T](
    generator: ProgressGenerator[T], on_progress: Callable[[Progress], None] | None = None
) -> T:
    """Exhaust `generator`, pass each `Progress` to `on_progress`, and return the result."""
    while True:
        try:
            progress = next(generator)
        except StopIteration as stop_iteration:
            return stop_iteration.value
        if on_progress is not None:
            on_progress(progress)


def map_progress[T](
    generator: ProgressGenerator[T], transform: Callable[[Progress], Progress]
) -> ProgressGenerator[T]:
    """Delegate to `generator` like `yield from`, applying `transform` to each `Progress`."""
    try:
        progress = next(generator)
        while True:
            try:
                step_count = yield transform(progress)
            except StopRequested as stop_request:
                progress = generator.throw(stop_request)
            else:
                progress = generator.send(step_count)
    except StopIteration as stop_iteration:
        return stop_iteration.value
    finally:
        generator.close()


def scale_progress[T](
    generator: ProgressGenerator[T], start: float, end: float, stage: str | None = None
) -> ProgressGenerator[T]:
    """Map the progress fractions of `generator` from [0, 1] to [`start`, `end`]."""

    def rescale_fraction(progress: Progress) -> Progress:
        fraction = start + (end - start) * (progress.fraction or 0.0)
        return replace(progress, stage=stage or progress.stage, fraction=fraction)

    return map_progress(generator, rescale_fraction)


def throttle_progress[T](steps: Iterable[T], to_progress: Callable[[T], Progress]) -> ProgressGenerator[None]:
    """Consume `steps`, yielding progress at most once every `YIELD_SECONDS`.

    The first step always yields, so a pending stop request takes effect immediately.
    """
    next_yield_time = 0.0
    for step in steps:
        if perf_counter() >= next_yield_time:
            yield to_progress(step)
            next_yield_time = perf_counter() + YIELD_SECONDS


def wrap_blocking_call[T](stage: str, function: Callable[[], T]) -> ProgressGenerator[T]:
    """Wrap the uninterruptible call `function()` in a `ProgressGenerator`."""
    yield Progress(stage)
    return function()
