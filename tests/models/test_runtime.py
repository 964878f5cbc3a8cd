import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from helpers import cube, seeded, sphere
from orchestrator.models.runtime import one_thread

BLAS = ThreadpoolController().select(user_api="blas")


def blas_threads():
    """NumPy's and SciPy's. OpenCV brings one more, which our maths never uses."""
    pools = BLAS.info()
    return {pool["num_threads"] for pool in pools if "opencv" not in pool["filepath"]}


@pytest.fixture
def three_threads():
    with threadpool_limits(3, "blas"):
        yield


@pytest.mark.parametrize("parallel", [1, 4])
def test_an_objective_sees_the_users_settings(parallel, three_threads):
    seen = set()

    def loss(params):
        for _ in range(3):
            seen.update(blas_threads())
            time.sleep(0.01)
        return sphere(params)

    seeded(cube(6)).optimize(loss, trials=30, parallel=parallel)
    assert seen == blas_threads() == {3}


def test_studies_on_two_threads_leave_no_limit_behind(three_threads):
    entered, left = threading.Event(), threading.Event()

    def second():
        with one_thread():
            entered.set()
            left.wait(30)

    with ThreadPoolExecutor() as pool:
        with one_thread():
            pool.submit(second)
            entered.wait()
            assert blas_threads() == {1}
        left.set()
    assert blas_threads() == {3}
