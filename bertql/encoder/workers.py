"""Several batches at once on a CPU.

Cores that share one batch wait for each other at every step, and sit idle through the steps that do not split.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

MOST_WORKERS = 8  # each holds a batch in memory; further cores are shared out among them

Job = TypeVar("Job")
Done = TypeVar("Done")


def worker_count(device: torch.device) -> int:
    """The most workers that divide torch's threads evenly."""
    threads = torch.get_num_threads() if device.type == "cpu" else 1
    return max(workers for workers in range(1, MOST_WORKERS + 1) if threads % workers == 0)


def map_in_order(work: Callable[[Job], Done], jobs: Sequence[Job], workers: int) -> Generator[Done, None, None]:
    """Unlike Executor.map, it runs only a little ahead of its reader, so results do not pile up."""
    if workers == 1 or len(jobs) < workers:
        yield from map(work, jobs)
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(threads // workers)  # new threads start with this too
    pool = ThreadPoolExecutor(workers)
    try:
        pending: deque[Future[Done]] = deque()
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
