"""Several batches at once on a CPU.

Cores that share one batch wait for each other at every step, and sit idle through the steps that do not split.
"""

from collections.abc import Callable, Generator, Sequence

import torch

from bertql.common.threads import map_ahead

MOST_WORKERS = 8  # each holds a batch in memory; further cores are shared out among them


def worker_count(device: torch.device) -> int:
    """The most workers that divide torch's threads evenly."""
    threads = torch.get_num_threads() if device.type == "cpu" else 1
    return max(workers for workers in range(1, MOST_WORKERS + 1) if threads % workers == 0)


def map_in_order[Job, Done](work: Callable[[Job], Done], jobs: Sequence[Job], workers: int) -> Generator[Done]:
    """The workers share torch's threads for as long as it runs."""
    if workers == 1 or len(jobs) < workers:
        yield from map(work, jobs)
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(threads // workers)  # new threads start with this too
    try:
        yield from map_ahead(work, jobs, workers)
    finally:
        torch.set_num_threads(threads)
