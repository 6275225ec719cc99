"""One turn on a Dask worker."""

import socket
from contextlib import ExitStack, closing
from functools import lru_cache
from threading import Lock
from uuid import uuid4

import pyarrow as pa
from distributed import get_worker

from bertql.build.encoding import take_turns
from bertql.build.plan import Plan, Todo, Turn
from bertql.build.room import require_memory
from bertql.build.sums import Sums
from bertql.common.errors import BertqlError
from bertql.common.failures import system_failure
from bertql.common.files import flush_to_disk
from bertql.common.models import ModelInfo, folder_revision
from bertql.encoder.devices import choose_device
from bertql.encoder.encoder import Encoder
from bertql.encoder.loading import load_network, load_tokenizer
from bertql.encoder.pieces import PieceSplitter

_ONE_AT_A_TIME = Lock()  # a worker may have several threads, but it has memory for one set of sums


def take_turn(plan: Plan, todo: Todo, sums_files: list[str], device: str | None) -> Turn:
    try:
        with _ONE_AT_A_TIME:
            return _take_turn(plan, todo, sums_files, device)
    except Exception as error:
        if (failure := error if isinstance(error, BertqlError) else system_failure(error)) is None:
            raise
        raise BertqlError(f"on a worker at {socket.gethostname()}: {failure.message}", failure.hint) from None


def _take_turn(plan: Plan, todo: Todo, sums_files: list[str], device: str | None) -> Turn:
    def stop_if_abandoned(_tokens: int) -> None:
        if not plan.shards.is_dir():
            raise BertqlError("the build was interrupted")

    if not plan.shards.is_dir():
        raise BertqlError(
            f"cannot see the store: there is no {plan.shards}",
            "Put the store on a file system that every worker mounts at the same path.",
        )
    encoder = _encoder(plan.model, device)
    require_memory(plan, encoder.device, encoder.tokens_in_flight, _dask_limit())
    sums = Sums(plan, encoder.device, sums_files)
    with (
        closing(_Spool(plan)) as spool,
        closing(take_turns(encoder, plan, todo, sums, spool.keep, stop_if_abandoned)) as turns,
    ):
        turn = next(turns)
    turn.sums, turn.spooled = sums.save(), spool.files
    return turn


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
    """Kept tokens wait in a file for each shard, because their table is written in corpus order by one process."""

    def __init__(self, plan: Plan) -> None:
        self.files: list[tuple[int, str]] = []
        self._folder = plan.folder
        self._open = ExitStack()

    def keep(self, shard: int, rows: pa.Table) -> None:
        if not self.files or self.files[-1][0] != shard:
            self.close()
            self.files.append((shard, name := f"{uuid4().hex}.arrow"))
            self._open.callback(flush_to_disk, self._folder / name)
            self._writer = self._open.enter_context(pa.ipc.new_file(str(self._folder / name), rows.schema))
        self._writer.write_table(rows)

    def close(self) -> None:
        self._open.close()
