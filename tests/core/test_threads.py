import sys
from contextlib import ExitStack

import pytest

from neurosim.core import threads
from neurosim.core.threads import limit_blas_threads


@pytest.mark.skipif(sys.platform == "darwin", reason="Accelerate cannot be limited")
def test_blas_limit_is_restored_after_last_holder_exits():
    blas = threads._get_threadpool_controller().select(user_api="blas")

    def get_thread_count():
        return min(library["num_threads"] for library in blas.info())

    with blas.limit(limits=2), ExitStack() as first, ExitStack() as second:
        original_count = get_thread_count()
        first.enter_context(limit_blas_threads())
        second.enter_context(limit_blas_threads())
        first.close()
        assert get_thread_count() == 1
        second.close()
        assert get_thread_count() == original_count


def test_blas_that_cannot_be_limited_gets_one_calling_thread(monkeypatch):
    empty_controller = threads._get_threadpool_controller().select(user_api="absent")
    monkeypatch.setattr(threads, "_get_threadpool_controller", lambda: empty_controller)
    assert threads.count_worker_threads() == 1
