"""Reference-counted limit on the BLAS thread pool."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import RLock
from typing import Any

_MAX_WORKER_THREAD_COUNT = 4
# The limit is process-wide and jobs overlap, so the first holder sets it and the last holder restores it.
_lock, _limit, _holder_count = RLock(), ExitStack(), 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. On small matrices, more threads only contend with each other and the GUI."""
    global _holder_count
    with _lock:
        if not _holder_count:
            _limit.enter_context(_get_threadpool_controller().limit(limits=1, user_api="blas"))
        _holder_count += 1
    try:
        yield
    finally:
        with _lock:
            _holder_count -= 1
            if not _holder_count:
                _limit.close()


def count_worker_threads() -> int:
    """Return how many threads may call BLAS at once.

    A BLAS that cannot be limited, such as Accelerate, uses every core by itself, so it gets one caller.
    """
    can_limit_blas = bool(_get_threadpool_controller().select(user_api="blas").lib_controllers)
    return min(_MAX_WORKER_THREAD_COUNT, os.process_cpu_count() or 1) if can_limit_blas else 1


@cache
def _get_threadpool_controller() -> Any:
    import numpy  # noqa: F401  (loads the library that is limited)
    import threadpoolctl

    # NumPy's Windows wheel omits the "lib" that threadpoolctl expects at the start of the file name.
    windows_names = {"filename_prefixes": ("scipy_openblas",)}
    threadpoolctl.register(
        type("WindowsOpenBLASController", (threadpoolctl.OpenBLASController,), windows_names)
    )
    return threadpoolctl.ThreadpoolController()
