"""Frame rate limiting, so that live plots do not slow down training."""

import time

# Maximum fraction of time spent on the GUI thread, and maximum interval between frames.
_MAX_GUI_TIME_FRACTION = 0.05
_MAX_FRAME_INTERVAL_SECONDS = 2.0


def _read_clocks() -> tuple[float, float, float]:
    return time.monotonic(), time.process_time(), time.thread_time()


class FrameThrottle:
    """Limits frames by the GUI thread's CPU time, which includes deferred painting."""

    def __init__(self) -> None:
        self._last_frame_clocks = (-_MAX_FRAME_INTERVAL_SECONDS, 0.0, 0.0)

    def try_acquire_frame(self) -> bool:
        now = _read_clocks()
        wall_seconds, process_seconds, thread_seconds = (
            current - previous for current, previous in zip(now, self._last_frame_clocks, strict=True)
        )
        # On a loaded machine, the process's CPU time is less than the wall time.
        if (
            thread_seconds > _MAX_GUI_TIME_FRACTION * min(wall_seconds, process_seconds)
            and wall_seconds < _MAX_FRAME_INTERVAL_SECONDS
        ):
            return False
        self._last_frame_clocks = now
        return True
