"""How far the second pass has come. Only the process that holds the collection's lock writes this, and the tables."""

import json
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from bertql.build.first_pass import FIRST_PASS_FOLDER
from bertql.build.survey import Survey
from bertql.build.workload import Interval, Todo, Workload
from bertql.build.writing import Appender
from bertql.common.files import flush_folder, replacing
from bertql.store.store import CHECKPOINT_FILE
from bertql.store.tables import Database, UnreadableTable, with_vectors


@dataclass
class _Record:
    """The files in `sums` add up to the rows in `done`. The kept ones are in the `tables`, or `spooled`."""

    needed: list[dict[str, int]]
    done: list[dict[str, int]]
    tables: dict[str, tuple[int, dict[str, int]]]  # each kind's version, and its data files
    counts: dict[str, int] = field(default_factory=lambda: {"unknown": 0, "without_pieces": 0})
    sums: list[str] = field(default_factory=list)
    spooled: list[tuple[int, str, str]] = field(default_factory=list)  # by shard


class Checkpoint:
    """One rename lists an interval's sums together with its rows, so work is counted once or not at all."""

    def __init__(self, workload: Workload, survey: Survey, database: Database, names: dict[str, str]) -> None:
        """`names` has the table for each kind of row that is kept."""
        self._workload = workload
        self._path = workload.folder / CHECKPOINT_FILE
        self._appended: list[str] = []
        try:
            self._record = self._read(survey.needed)
            tables = {kind: database.open(name) for kind, name in names.items()}
            for kind, table in tables.items():
                table.roll_back(*self._record.tables[kind])
        except FileNotFoundError, ValueError, TypeError, KeyError, UnreadableTable:  # absent or damaged: start over
            self._path.unlink(missing_ok=True)
            tables = {kind: database.create(name, self._schema(survey.schemas[kind])) for kind, name in names.items()}
            self._record = _Record(survey.needed, [dict.fromkeys(needed, 0) for needed in survey.needed], {})
        self.appenders = {kind: Appender(table) for kind, table in tables.items()}
        self._saved_versions = self._versions()
        self._remove_unlisted()

    @property
    def todo(self) -> Todo:
        progress = enumerate(zip(self._record.done, self._record.needed, strict=True))
        return {shard: dict(done) for shard, (done, needed) in progress if done != needed}

    @property
    def rows_done(self) -> int:
        return sum(sum(done.values()) for done in self._record.done)

    @property
    def sums(self) -> list[str]:
        return list(self._record.sums)

    @property
    def counts(self) -> dict[str, int]:
        return self._record.counts

    def keep(self, shard: int, kind: str, rows: pa.Table) -> None:
        """Append rows that come in order, after any that a cluster left of this and earlier shards."""
        while self._record.spooled and self._record.spooled[0][0] <= shard:
            self._append_file()
        self.appenders[kind].append(rows)

    def count(self, interval: Interval) -> None:
        """It lasts once it is saved."""
        for (shard, kind), rows in interval.done.items():
            self._record.done[shard][kind] += rows
        for name, count in interval.counts.items():
            self._record.counts[name] += count
        for spooled in interval.spooled:
            insort(self._record.spooled, spooled, key=lambda entry: entry[0])

    def save(self, sums: str | None = None, replaced: Sequence[str] = ()) -> None:
        """`sums` holds the intervals counted since the last save, and all that the `replaced` files hold."""
        self._write_rows()
        for kind, appender in self.appenders.items():
            appender.table.flush()
            self._record.tables[kind] = appender.table.version, appender.table.data_files()
        self._record.sums = [name for name in (*self._record.sums, sums) if name and name not in replaced]
        flush_folder(self._workload.folder)
        with replacing(self._path) as draft:
            draft.write_text(json.dumps(vars(self._record)), encoding="utf-8")
        for name in (*replaced, *self._appended):
            (self._workload.folder / name).unlink(missing_ok=True)
        self._appended, self._saved_versions = [], self._versions()

    def append_spooled(self) -> bool:
        """Move one file of kept rows to its table, if all earlier shards are done. Call it only between intervals."""
        spooled, todo = self._record.spooled, self.todo
        if not spooled or (todo and spooled[0][0] > min(todo)):
            return False
        self._append_file()
        if self._versions() != self._saved_versions:
            self.save()  # frees the files that the tables now hold
        return True

    def finish(self) -> None:
        while self._record.spooled:
            self._append_file()
        self._write_rows()

    def _schema(self, columns: pa.Schema) -> pa.Schema:
        options = self._workload.options
        nothing = np.empty((len(options["layers"]), 0, self._workload.model.width), options["precision"])
        return with_vectors(columns.empty_table(), options["layers"], nothing).schema

    def _versions(self) -> list[int]:
        return [appender.table.version for appender in self.appenders.values()]

    def _remove_unlisted(self) -> None:
        listed = {CHECKPOINT_FILE, FIRST_PASS_FOLDER, *self._record.sums, *(name for *_, name in self._record.spooled)}
        for path in self._workload.folder.iterdir():
            if path.name not in listed:
                path.unlink(missing_ok=True)

    def _read(self, needed: list[dict[str, int]]) -> _Record:
        record, folder = _Record(**json.loads(self._path.read_bytes())), self._workload.folder
        size = 8 * self._workload.words + self._workload.sums_bytes
        if record.needed != needed or any((folder / name).stat().st_size != size for name in record.sums):
            raise ValueError("cut into other shards, or cut short")
        for *_, name in record.spooled:
            with pa.OSFile(str(folder / name)) as stream:
                pa.ipc.open_file(stream)
        return record

    def _append_file(self) -> None:
        _, kind, name = self._record.spooled.pop(0)
        with pa.OSFile(str(self._workload.folder / name)) as stream:
            reader = pa.ipc.open_file(stream)
            for number in range(reader.num_record_batches):
                self.appenders[kind].append(pa.table(reader.get_batch(number)))
        self._appended.append(name)

    def _write_rows(self) -> None:
        for appender in self.appenders.values():
            appender.finish()
