"""Clocks and memory. The peers import this too, so it needs only the standard library of Python 3.13."""

import re
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def answered(ask, questions):
    """Each question's time, and its answer."""
    return tuple(zip(*(timed(partial(ask, question)) for question in questions), strict=True))


def take_turns(contenders, rounds):
    """The median time and last result of contenders that time themselves. In turns, a slow minute hits them all."""
    runs = [{name: work() for name, work in contenders.items()} for _ in range(rounds)]
    return {name: (median(run[name][0] for run in runs), runs[-1][name][1]) for name in contenders}


def race(contenders, rounds):
    """`take_turns` for contenders that are timed from start to end."""
    return take_turns({name: partial(timed, work) for name, work in contenders.items()}, rounds)


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss would start at the parent's size
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def alone(work, *arguments):
    """What `work` returns in a process of its own, and that process's peak memory in MB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result(), pool.submit(peak_megabytes).result()
