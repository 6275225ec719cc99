"""How far the second pass has come. Only the process that holds the collection's lock writes this, and the tables."""

import json
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from bertql.build import encoding
from bertql.build.plan import Plan, Todo, Turn
from bertql.build.publishing import conform, token_schema
from bertql.common.files import replacing
from bertql.store.store import CHECKPOINT_FILE
from bertql.store.tables import Database, Table, UnreadableTable


@dataclass
class _Record:
    """The files in `sums` add up to the tokens in `done`. Their kept ones are in the table's version, or `spooled`."""

    needed: list[int]
    done: list[int]
    tokens_version: int
    tokens_files: dict[str, int]
    counts: dict[str, int] = field(default_factory=lambda: {"tokens": 0, "unknown": 0, "without_pieces": 0})
    sums: list[str] = field(default_factory=list)
    spooled: list[tuple[int, str]] = field(default_factory=list)  # in corpus order


class Checkpoint:
    """One rename lists a turn's sums together with its tokens, so work is counted once or not at all."""

    def __init__(self, plan: Plan, needed: list[int], database: Database, table_name: str) -> None:
        self._plan = plan
        self._path = plan.folder / CHECKPOINT_FILE
        self._schema = token_schema(plan)
        self._unwritten: list[pa.Table] = []
        self._appended: list[str] = []
        try:
            self._record, self._table = self._read(needed), Table(database, table_name)
            self._table.roll_back(self._record.tokens_version, self._record.tokens_files)
        except FileNotFoundError, ValueError, TypeError, UnreadableTable:  # absent or damaged: start over
            self._path.unlink(missing_ok=True)
            self._table = database.create(table_name, self._schema)
            self._record = _Record(needed, [0] * len(needed), self._table.version, {})
        self._record.tokens_version = self._table.version
        self._remove_unlisted()

    @property
    def todo(self) -> Todo:
        progress = enumerate(zip(self._record.done, self._record.needed, strict=True))
        return {shard: done for shard, (done, needed) in progress if done < needed}

    @property
    def tokens_done(self) -> int:
        return sum(self._record.done)

    @property
    def sums(self) -> list[str]:
        return list(self._record.sums)

    @property
    def counts(self) -> dict[str, int]:
        return self._record.counts

    def keep(self, shard: int, rows: pa.Table) -> None:
        """Append kept tokens that come in corpus order, after any that a cluster left of this and earlier shards."""
        while self._record.spooled and self._record.spooled[0][0] <= shard:
            self._append_file()
        self._append(rows)

    def count(self, turn: Turn) -> None:
        """It lasts once it is saved."""
        for shard, tokens in turn.tokens.items():
            self._record.done[shard] += tokens
        for name, count in turn.counts.items():
            self._record.counts[name] += count
        for spooled in turn.spooled:
            insort(self._record.spooled, spooled, key=lambda entry: entry[0])

    def save(self, sums: str | None = None, replaced: Sequence[str] = ()) -> None:
        """`sums` holds the turns counted since the last save, and all that the `replaced` files hold."""
        self._flush()
        self._table.flush()
        self._record.tokens_version, self._record.tokens_files = self._table.version, self._table.data_files()
        self._record.sums = [name for name in (*self._record.sums, sums) if name and name not in replaced]
        with replacing(self._path) as draft:
            draft.write_text(json.dumps(vars(self._record)), encoding="utf-8")
        for name in (*replaced, *self._appended):
            (self._plan.folder / name).unlink(missing_ok=True)
        self._appended = []

    def append_spooled(self) -> bool:
        """Move one file of kept tokens to the table, if all earlier shards are done. Call it only between turns."""
        spooled, todo = self._record.spooled, self.todo
        if not spooled or (todo and spooled[0][0] > min(todo)):
            return False
        self._append_file()
        if self._table.version != self._record.tokens_version:
            self.save()  # frees the files that the table now holds
        return True

    def finish(self) -> None:
        while self._record.spooled:
            self._append_file()
        self._flush()

    def _remove_unlisted(self) -> None:
        listed = {CHECKPOINT_FILE, *self._record.sums, *(name for _, name in self._record.spooled)}
        for path in self._plan.folder.iterdir():
            if path.name not in listed:
                path.unlink(missing_ok=True)

    def _read(self, needed: list[int]) -> _Record:
        record, folder = _Record(**json.loads(self._path.read_bytes())), self._plan.folder
        size = 8 * self._plan.words + self._plan.sums_bytes
        if record.needed != needed or any((folder / name).stat().st_size != size for name in record.sums):
            raise ValueError("cut into other shards, or cut short")
        for _, name in record.spooled:
            with pa.OSFile(str(folder / name)) as stream:
                pa.ipc.open_file(stream)
        return record

    def _append_file(self) -> None:
        _, name = self._record.spooled.pop(0)
        with pa.OSFile(str(self._plan.folder / name)) as stream:
            reader = pa.ipc.open_file(stream)
            for number in range(reader.num_record_batches):
                self._append(pa.table(reader.get_batch(number)))
        self._appended.append(name)

    def _append(self, rows: pa.Table) -> None:
        rows = rows.append_column("id", pa.arange(self.counts["tokens"], self.counts["tokens"] + len(rows)))
        self.counts["tokens"] += len(rows)
        self._unwritten.append(conform(rows, self._schema))
        if sum(table.nbytes for table in self._unwritten) >= encoding.WRITE_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._unwritten:
            self._table.append(pa.concat_tables(self._unwritten))
            self._unwritten = []
