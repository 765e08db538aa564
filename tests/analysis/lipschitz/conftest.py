import pytest

from neurosim.core.threads import limit_blas_threads


@pytest.fixture(autouse=True)
def single_blas_thread():
    with limit_blas_threads():
        yield
