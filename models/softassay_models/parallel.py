"""Runs independent trainings through joblib, whose `parallel_config` can send them to cores or to a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  The controller below only knows the BLAS libraries that are loaded before it is made.
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController

from softassay_models import progress

T = TypeVar("T")

_thread_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """Limit linear algebra to one thread.

    On matrices this small one thread is fastest, and the result does not depend on the number of cores.
    """
    limit: AbstractContextManager[object] = _thread_controller().limit(limits=1, user_api="blas")
    return limit


def _run_in_worker(work: Callable[[Any], T], item: object) -> T:
    """Do the work on one thread, so that the result is the same wherever it runs."""
    with one_thread(), parallel_config(backend="sequential"), progress.watching(None):
        return work(item)


def each(work: Callable[[Any], T], items: Sequence[object]) -> list[T]:
    """Call `work` on each item, in parallel if joblib is configured for it, and return the results in order."""
    if len(items) == 1 or effective_n_jobs(None) == 1:
        return progress.each(work, items)
    results = []
    for result in Parallel(return_as="generator", batch_size=1)(delayed(_run_in_worker)(work, item) for item in items):
        results.append(result)
        progress.report(len(results) / len(items))
    return results
