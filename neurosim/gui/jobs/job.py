"""The application's only QThread subclass, which runs a `core.progress` generator."""

import math
import threading
import time
from collections import deque
from typing import Any

from PySide6.QtCore import QThread

from neurosim.core.progress import Progress, ProgressGenerator, StopRequested
from neurosim.engine.fit_request import TrainingPosition
from neurosim.gui.jobs.kind import JobKind
from neurosim.model_selection.fitting import TrialResult

# A silent job (one without a title) sleeps for as long as its short steps take.
_SHORT_STEP_SECONDS, _MIN_SLEEP_SECONDS = 0.005, 0.001
_SECONDS_BEFORE_ESTIMATE = 1.0
# Training at a limited speed advances at most this often.
_MIN_PACED_INTERVAL_SECONDS = 1 / 30


class Job(QThread):
    """Worker thread for one progress generator.

    The GUI thread polls `progress`. After `finished`, it reads `error`, or `result` if `has_result`.
    """

    def __init__(
        self,
        title: str,
        steps: ProgressGenerator[Any],
        kind: JobKind | None = None,
        steps_per_second: float = math.inf,
    ) -> None:
        """`steps_per_second` limits the batches of live training. At 0, it pauses at its initial weights."""
        super().__init__()
        self._steps_per_second, self._last_step_time = steps_per_second, 0.0
        self.title = title
        self.kind = kind
        self.progress = Progress(title)
        self.result: Any = None
        self.has_result = False
        self.error: Exception | None = None
        self.is_paused = False
        self.is_stopping = False
        self.is_canceled = False
        self.has_ended = False
        self._generator = steps
        self._pending_step_counts: deque[int] = deque()
        self._active_seconds = self._pending_sleep_seconds = 0.0
        self._resume_condition = threading.Condition()

    @property
    def training_position(self) -> TrainingPosition | None:
        """The position of the monitored model, from its first evaluation until it is trained."""
        trial = self.progress.partial
        return trial.position if isinstance(trial, TrialResult) and len(trial.history.epochs) else None

    @property
    def is_paced(self) -> bool:
        return math.isfinite(self._steps_per_second) and self.training_position is not None

    def set_speed(self, steps_per_second: float) -> None:
        with self._resume_condition:
            self._steps_per_second = steps_per_second
            self._resume_condition.notify()

    def request_pause(self) -> None:
        self.is_paused = True

    def request_resume(self) -> None:
        with self._resume_condition:
            self.is_paused = False
            self._pending_step_counts.clear()
            self._resume_condition.notify()

    def request_step(self, step_count: int = 1) -> None:
        """Send `step_count` to the generator, which trains that many batches, and remain paused."""
        with self._resume_condition:
            self.is_paused = True
            self._pending_step_counts.append(step_count)
            self._resume_condition.notify()

    def request_stop(self) -> None:
        """Raise `StopRequested` in the generator, which may return a partial result."""
        self.is_stopping = True
        self.request_resume()

    def cancel(self) -> None:
        """End the generator at its next yield and discard its result."""
        self.is_canceled = True
        self.request_stop()

    @property
    def remaining_seconds(self) -> float | None:
        fraction = self.progress.fraction
        if not fraction or self._active_seconds < _SECONDS_BEFORE_ESTIMATE:
            return None
        return self._active_seconds * (1 - fraction) / fraction

    def run(self) -> None:
        try:
            self.progress = next(self._generator)
            while not self.is_canceled:
                self._advance_generator()
        except StopIteration as stop_iteration:
            self.result, self.has_result = stop_iteration.value, True
        except StopRequested:
            pass
        except Exception as error:
            self.error = error
        finally:
            self.has_ended = True
            self._generator.close()

    def _wait_for_step_count(self) -> int | None:
        """Wait until the generator may advance. Return the batches to train, or None for no limit."""
        with self._resume_condition:
            if self.is_paced and not self._steps_per_second:
                self.is_paused, self._steps_per_second = True, math.inf
            while not self.is_stopping:
                if self._pending_step_counts:
                    return self._pending_step_counts.popleft()
                if self.is_paused:
                    self._resume_condition.wait()
                    continue
                if not self.is_paced:
                    break
                step_count = math.ceil(self._steps_per_second * _MIN_PACED_INTERVAL_SECONDS)
                timeout = self._last_step_time + step_count / self._steps_per_second - time.monotonic()
                if timeout <= 0:
                    self._last_step_time = time.monotonic()
                    return step_count
                self._resume_condition.wait(timeout)
        return None

    def _advance_generator(self) -> None:
        step_count = self._wait_for_step_count()
        if self.is_canceled:
            return
        start_time = time.monotonic()
        self.progress = (
            self._generator.throw(StopRequested()) if self.is_stopping else self._generator.send(step_count)
        )
        self._active_seconds += (seconds := time.monotonic() - start_time)
        # Short NumPy calls reacquire the GIL before the GUI thread can, which starves it.
        if not self.title and seconds < _SHORT_STEP_SECONDS:
            self._pending_sleep_seconds += seconds
            if self._pending_sleep_seconds > _MIN_SLEEP_SECONDS:
                time.sleep(self._pending_sleep_seconds)
                self._pending_sleep_seconds = 0.0
