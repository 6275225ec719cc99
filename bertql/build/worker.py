"""The work between two checkpoints, on a Dask worker."""

import socket
from contextlib import ExitStack, closing
from functools import lru_cache
from threading import Lock
from uuid import uuid4

import pyarrow as pa
from distributed import get_worker

from bertql.build.capacity import require_memory
from bertql.build.encoding import encode_intervals
from bertql.build.sums import Sums
from bertql.build.workload import Interval, Todo, Workload
from bertql.common.errors import BertqlError
from bertql.common.failures import system_failure
from bertql.common.files import flush_to_disk
from bertql.common.models import ModelInfo, folder_revision
from bertql.encoder.devices import choose_device
from bertql.encoder.encoder import Encoder
from bertql.encoder.loading import load_network, load_tokenizer
from bertql.encoder.pieces import PieceSplitter
from bertql.kernels.settings import isolated_torch

_ONE_AT_A_TIME = Lock()  # a worker may have several threads, but it has memory for one set of sums


def encode_interval(workload: Workload, todo: Todo, sums_files: list[str], device: str | None) -> Interval:
    try:
        with _ONE_AT_A_TIME, isolated_torch():
            return _encode_interval(workload, todo, sums_files, device)
    except Exception as error:
        if (failure := error if isinstance(error, BertqlError) else system_failure(error)) is None:
            raise
        raise BertqlError(f"on a worker at {socket.gethostname()}: {failure.message}", failure.hint) from None


def _encode_interval(workload: Workload, todo: Todo, sums_files: list[str], device: str | None) -> Interval:
    def stop_if_abandoned(_rows: int) -> None:
        if not workload.shards.folder.is_dir():
            raise BertqlError("the build was interrupted")

    if not workload.shards.folder.is_dir():
        raise BertqlError(
            f"cannot see the store: there is no {workload.shards.folder}",
            "Put the store on a file system that every worker mounts at the same path.",
        )
    encoder = _encoder(workload.model, device)
    require_memory(workload, encoder.device, encoder.tokens_in_flight, _dask_limit())
    sums = Sums(workload, encoder.device, sums_files)
    with (
        closing(_Spool(workload)) as spool,
        closing(encode_intervals(encoder, workload, todo, sums, spool.keep, stop_if_abandoned)) as intervals,
    ):
        interval = next(intervals)
    interval.sums, interval.spooled = sums.save(), spool.files
    return interval


@lru_cache(maxsize=1)
def _encoder(model: ModelInfo, device: str | None) -> Encoder:
    if model.name.is_folder and folder_revision(model.name.location) != model.revision:
        raise BertqlError(
            f"{model.name.location} is missing, or holds another model",
            "Put the model on a file system that every worker mounts at the same path.",
        )
    return Encoder(load_network(model), PieceSplitter(load_tokenizer(model)), choose_device(device))


def _dask_limit() -> int | None:
    """Dask kills a worker that comes near this much memory."""
    return get_worker().memory_manager.memory_limit or None


class _Spool:
    """Kept rows wait in a file for each shard and kind, because one process writes their table, in order."""

    def __init__(self, workload: Workload) -> None:
        self.files: list[tuple[int, str, str]] = []
        self._folder = workload.folder
        self._open = ExitStack()
        self._writers: dict[str, pa.RecordBatchFileWriter] = {}

    def keep(self, shard: int, kind: str, rows: pa.Table) -> None:
        if self.files and self.files[-1][0] != shard:
            self.close()
        if kind not in self._writers:
            self.files.append((shard, kind, name := f"{uuid4().hex}.arrow"))
            self._open.callback(flush_to_disk, self._folder / name)
            self._writers[kind] = self._open.enter_context(pa.ipc.new_file(str(self._folder / name), rows.schema))
        self._writers[kind].write_table(rows)

    def close(self) -> None:
        self._writers = {}
        self._open.close()
