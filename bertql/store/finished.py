"""The results of finished probes, a small file each, so that a sweep resumes where it stopped."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bertql.common.files import replacing
from bertql.store.store import Store

_DIGEST_BYTES = 32


@dataclass(frozen=True)
class ProbeResult:
    scores: list[dict[str, Any]]  # after each epoch, or after the last
    tested: pa.Table  # a row for each test item with a label: `hit` and, if asked for, `predicted` and `probability`


class FinishedProbes:
    """Filed under the table that they were trained on, and removed with it."""

    def __init__(self, store: Store, table: str) -> None:
        self._store = store
        self._folder = store.probes / table

    def get(self, key: Sequence[Any]) -> ProbeResult | None:
        """A damaged file is as good as none, since the probe can be trained again."""
        try:
            saved = (self._folder / _name(key)).read_bytes()
        except OSError:
            return None
        stream, digest = saved[:-_DIGEST_BYTES], saved[-_DIGEST_BYTES:]
        if hashlib.sha256(stream).digest() != digest:
            return None
        tested = pa.ipc.open_stream(stream).read_all()
        return ProbeResult(json.loads(tested.schema.metadata[b"scores"]), tested)

    def put(self, key: Sequence[Any], result: ProbeResult) -> None:
        if self._store.read_only:
            return
        tested, sink = (
            result.tested.replace_schema_metadata({"scores": json.dumps(result.scores)}),
            pa.BufferOutputStream(),
        )
        with pa.ipc.new_stream(sink, tested.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(tested)
        stream = sink.getvalue().to_pybytes()
        # A store that cannot be written to still gives the answer.
        with suppress(OSError), replacing(self._folder / _name(key)) as draft:
            draft.write_bytes(stream + hashlib.sha256(stream).digest())


def _name(key: Sequence[Any]) -> str:
    return hashlib.sha256(repr(tuple(key)).encode()).hexdigest()[:32] + ".arrows"
