"""What a first pass finds, and its copy beside the checkpoint, which spares a resumed build from reading again."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bertql.build.format_1 import Format1Comparison
from bertql.build.shards import Shards
from bertql.build.survey import Survey
from bertql.common.files import file_digest
from bertql.readers.report import ReadReport, RowTally
from bertql.store.digests import digest_of
from bertql.store.store import Store

FIRST_PASS_FOLDER = "first-pass"
_RECORD_FILE = "record.json"
_VOCABULARY_FILE = "vocabulary"


@dataclass(frozen=True)
class FirstPass:
    """`source` is a digest of the contexts, and `fingerprint` one of everything that decides the result.

    `key` is known before the source is read, and changes whenever the fingerprint may. Only some sources have one.
    """

    shards: Shards
    source: str
    fingerprint: str
    comparison: Format1Comparison | None = None
    key: str | None = None
    restored: Survey | None = None


def save_first_pass(
    store: Store, attempt: Path, contexts_table: str, inputs: FirstPass, survey: Survey, report: ReadReport
) -> None:
    """Nothing is flushed: after a power cut, the digests show what is missing, and the source is read again."""
    shutil.rmtree(folder := attempt / FIRST_PASS_FOLDER, ignore_errors=True)
    folder.mkdir()
    _link_shards(inputs.shards.folder, folder)
    pq.write_table(survey.vocabulary, folder / _VOCABULARY_FILE)
    files = filter(Path.is_file, [*folder.iterdir(), *store.folder_of(contexts_table).rglob("*")])
    record = {
        "key": inputs.key,
        "source": inputs.source,
        "fingerprint": inputs.fingerprint,
        "report": asdict(report),
        "schemas": {kind: schema.serialize().to_pybytes().hex() for kind, schema in survey.schemas.items()},
        "survey": [survey.needed, survey.texts, survey.kept_tokens, survey.is_in_order],
        "files": {path.relative_to(store.path).as_posix(): file_digest(path) for path in files},
    }
    (folder / _RECORD_FILE).write_text(json.dumps([record, digest_of(record)]), encoding="utf-8")


def restore_first_pass(store: Store, scratch: Path, key: str, report: ReadReport) -> FirstPass | None:
    """That of an interrupted build with this key, if it is whole. Its shards go to `scratch`, and fill in `report`."""
    for path in scratch.parent.glob(f"*/{FIRST_PASS_FOLDER}/{_RECORD_FILE}"):
        is_usable = False
        with suppress(OSError, ValueError, TypeError, KeyError):
            record, digest = json.loads(path.read_bytes())
            is_whole = (file_digest(store.path / name) == expected for name, expected in record["files"].items())
            is_usable = digest == digest_of(record) and record["key"] == key and all(is_whole)
        if not is_usable:
            continue
        _link_shards(path.parent, scratch)
        for name, value in record["report"].items():
            setattr(report, name, RowTally(**value) if isinstance(value, dict) else value)
        schemas = {kind: pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(s))) for kind, s in record["schemas"].items()}
        needed, texts, kept_tokens, is_in_order = record["survey"]
        shards, vocabulary = Shards(scratch, range(len(needed))), pq.ParquetFile(path.parent / _VOCABULARY_FILE).read()
        survey = Survey(shards, vocabulary, schemas, needed, texts, kept_tokens, is_in_order, carryover=None)
        return FirstPass(shards, record["source"], record["fingerprint"], key=key, restored=survey)
    return None


def _link_shards(source: Path, target: Path) -> None:
    for path in source.glob("*.parquet"):
        os.link(path, target / path.name)
