"""Runs independent trainings through joblib, whose `parallel_config` can send them to cores or to a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  The controller below only knows the BLAS libraries that are loaded before it is made.
from joblib import Parallel, delayed, effective_n_jobs, parallel, parallel_config
from threadpoolctl import ThreadpoolController

from softassay_models import progress
from softassay_models.data.batch import Batch

T = TypeVar("T")

# Starting the workers takes about as long as fitting this many assay results.
RESULTS_WORTH_WORKERS = 700
ALL_CORES = -1

_thread_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """Limit linear algebra to one thread.

    On matrices this small one thread is fastest, and the result does not depend on the number of cores.
    """
    limit: AbstractContextManager[object] = _thread_controller().limit(limits=1, user_api="blas")
    return limit


def jobs_that_pay(batches: Sequence[Batch], trainings: int = 1) -> int:
    """Return ALL_CORES, or 1 if that many trainings on the batches would not repay starting the workers."""
    results = sum(np.count_nonzero(~np.isnan(batch.assays)) for batch in batches)
    return ALL_CORES if trainings * results >= RESULTS_WORTH_WORKERS else 1


def _run_in_worker(work: Callable[[Any], T], item: object) -> T:
    """Do the work on one thread, so that the result is the same wherever it runs."""
    with one_thread(), parallel_config(backend="sequential"), progress.watching(None):
        return work(item)


def each(work: Callable[[Any], T], items: Sequence[object]) -> list[T]:
    """Call `work` on each item, in parallel if joblib is configured for it, and return the results in order."""
    if (jobs := min(len(items), effective_n_jobs(None))) <= 1:
        return progress.each(work, items)
    if len(items) % jobs == 1 and parallel.get_active_backend()[1] == ALL_CORES:
        jobs += 1  # The last item would have one core, and leave the others idle. So they all share the cores.
    results = []
    run = Parallel(jobs, return_as="generator", batch_size=1)
    for result in run(delayed(_run_in_worker)(work, item) for item in items):
        results.append(result)
        progress.report(len(results) / len(items))
    return results
