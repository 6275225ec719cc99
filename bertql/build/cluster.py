"""The second pass on a Dask cluster: shards are divided among the workers, a checkpoint interval at a time.

A task reads a file of sums and writes only new files, so it may run again when a worker dies.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from bertql.build.workload import Interval, Todo, Workload
from bertql.common.errors import BertqlError
from bertql.common.failures import first_line
from bertql.common.progress import Advance, Reporter

if TYPE_CHECKING:
    from distributed import Client

    from bertql.build.checkpoint import Checkpoint

CONNECT_SECONDS = 10
POLL_SECONDS = 1  # between looks for workers that have come or gone
FETCH_SECONDS = 5


@dataclass(frozen=True)
class _Assignment:
    worker: str | None
    todo: Todo
    sums: list[str]


@contextmanager
def connected(cluster: Any) -> Iterator[Client]:
    """`cluster` is a scheduler's address, a cluster or a client. A client stays open."""
    try:
        from distributed import Client
    except ImportError as error:
        hint = "Install it here and on the workers. In bertql's source folder: pip install '.[cluster]'"
        raise BertqlError("a cluster needs Dask, which is not installed", hint) from error
    with ExitStack() as stack:
        try:
            if not isinstance(cluster, Client):
                cluster = stack.enter_context(Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False))
            cluster.nthreads()
        except Exception as error:
            where = f"at {cluster}" if isinstance(cluster, str) else f"through this {type(cluster).__name__}"
            hint = "Check that it is running, and give its address as it prints it, such as tcp://127.0.0.1:8786."
            raise BertqlError(f"cannot reach a Dask scheduler {where}: {first_line(error)}", hint) from error
        yield cluster


def workers_of(client: Client) -> list[str]:
    with _cluster_errors():
        return sorted(client.nthreads())


class ShardScheduler:
    def __init__(self, client: Client, workload: Workload, checkpoint: Checkpoint, device: str | None) -> None:
        self._client = client
        self._workload = workload
        self._checkpoint = checkpoint
        self._device = device
        self._running: dict[Any, _Assignment] = {}

    def run(self, reporter: Reporter, advance: Advance) -> None:
        from distributed import wait

        had_workers = True
        try:
            while self._checkpoint.todo:
                workers = workers_of(self._client)
                with _cluster_errors():
                    self._redo_lost(workers)
                    self._assign(workers)
                if had_workers and not workers:
                    reporter.say(f"the cluster at {self._client.scheduler.address} has no workers: waiting for one")
                had_workers = bool(workers)
                while not any(future.done() for future in self._running) and self._checkpoint.append_spooled():
                    pass
                with _cluster_errors(), suppress(TimeoutError), self._client.as_current():
                    wait(list(self._running), POLL_SECONDS, "FIRST_COMPLETED")
                for future in [future for future in self._running if future.done()]:
                    advance(self._collect(future))
        finally:
            for future in self._running:
                future.release()
        while self._checkpoint.append_spooled():
            pass

    def _assign(self, workers: list[str]) -> None:
        """Idle workers share all that nobody holds. What they do not finish in an interval comes back."""
        held = self._running.values()
        taken = {shard for assignment in held for shard in assignment.todo}
        todo = [(shard, done) for shard, done in self._checkpoint.todo.items() if shard not in taken]
        sums = [name for name in self._checkpoint.sums if all(name not in assignment.sums for assignment in held)]
        # Without workers one task waits at the scheduler, which is what makes an adaptive cluster start one.
        places: list[str | None] = [*workers] or [None]
        idle = [worker for worker in places if all(assignment.worker != worker for assignment in held)]
        idle = idle[: min(len(todo), max(0, len(places) - len(held)))]
        for place, worker in enumerate(idle):
            self._submit(_Assignment(worker, dict(todo[place :: len(idle)]), sums[place : place + 1]))

    def _redo_lost(self, workers: list[str]) -> None:
        """Dask moves a dead worker's task to another only if one is there at that moment, and not to a later one."""
        orphans = [future for future, assignment in self._running.items() if assignment.worker not in (None, *workers)]
        moved = set().union(*self._client.processing().values()) if orphans else set()
        for future in orphans:
            if future.key not in moved and not future.done():
                future.release()
                self._submit(replace(self._running.pop(future), worker=None))

    def _submit(self, assignment: _Assignment) -> None:
        placement = {"workers": [assignment.worker], "allow_other_workers": True} if assignment.worker else {}
        future = self._client.submit(
            encode_assignment, self._workload, assignment, self._device, pure=False, **placement
        )
        self._running[future] = assignment

    def _collect(self, future: Any) -> int:
        """Returns how many more rows are done."""
        with _cluster_errors():
            try:
                interval: Interval = future.result(FETCH_SECONDS)
            except TimeoutError:  # its worker may have died with the result
                return 0
        future.release()  # or Dask would compute it again if its worker died
        self._checkpoint.count(interval)
        self._checkpoint.save(interval.sums, replaced=self._running.pop(future).sums)
        return interval.done.total()


def encode_assignment(workload: Workload, assignment: _Assignment, device: str | None) -> Interval:
    """Runs on a worker. The scheduler imports this module too, and should not need torch."""
    from bertql.build.worker import encode_interval

    return encode_interval(workload, assignment.todo, assignment.sums, device)


@contextmanager
def _cluster_errors() -> Iterator[None]:
    from distributed import KilledWorker

    resuming = "The same statement resumes the build."
    try:
        yield
    except BertqlError:
        raise
    except KilledWorker as error:
        hint = f"See their logs: they may need more memory or time. {resuming}"
        raise BertqlError("one worker after another died on the same shards", hint) from error
    except Exception as error:
        hint = f"Check that the scheduler and the workers are running, with this version of bertql. {resuming}"
        raise BertqlError(f"the cluster failed: {first_line(error) or type(error).__name__}", hint) from error
