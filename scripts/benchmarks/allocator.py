"""Whether `one_thread`'s large freed block still spares page faults. It concerns glibc alone."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.timing import Figures


def _faults() -> int:
    """The page faults of making and freeing matrices, as a fit does."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(50):
        matrices = [np.ones((300, 300)) for _ in range(4)]
        del matrices
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def _ratio() -> float:
    from orchestrator.models.runtime import one_thread

    plain = _faults()
    with one_thread():
        return plain / max(_faults(), 1)


def page_faults() -> Figures:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        yield "Page faults without the freed block, over with it", fresh.submit(_ratio).result()
