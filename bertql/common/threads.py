"""Work on other threads that runs only a little ahead of its caller, or behind, so that nothing piles up."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

_MOST_WAITING = 2


def map_ahead[Job, Done](work: Callable[[Job], Done], jobs: Iterable[Job], threads: int) -> Generator[Done]:
    """Results in order. Closing it stops the work."""
    pool = ThreadPoolExecutor(threads)
    try:
        pending: deque[Future[Done]] = deque()
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class Background:
    """Runs calls in order on one thread. After one fails none runs, and its error reaches the caller."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._pending: deque[Future[None]] = deque()

    def submit(self, work: Callable[..., None], *arguments: Any) -> None:
        def run(previous: Future[None] | None) -> None:
            if previous is not None:
                previous.result()
            work(*arguments)

        self.wait(_MOST_WAITING - 1)
        self._pending.append(self._pool.submit(run, self._pending[-1] if self._pending else None))

    def wait(self, leaving: int = 0) -> None:
        while len(self._pending) > leaving:
            self._pending.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_error: object) -> None:
        try:
            if kind is None:
                self.wait()
        finally:
            self._pool.shutdown(cancel_futures=True)
