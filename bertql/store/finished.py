"""The scores of finished probes, a small file each, so that a sweep resumes where it stopped."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bertql.common.files import replacing
from bertql.store.store import Store


class FinishedProbes:
    """Filed under the tokens table that they were trained on, and removed with it."""

    def __init__(self, store: Store, table: str) -> None:
        self._store = store
        self._folder = store.probes / table

    def get(self, key: Sequence[Any]) -> Any:
        try:
            return json.loads((self._folder / _name(key)).read_bytes())
        except OSError, ValueError:
            return None

    def put(self, key: Sequence[Any], scores: Any) -> None:
        if self._store.read_only:
            return
        # A store that cannot be written to still gives the answer.
        with suppress(OSError), replacing(self._folder / _name(key)) as draft:
            draft.write_text(json.dumps(scores), encoding="utf-8")


def _name(key: Sequence[Any]) -> str:
    return hashlib.sha256(repr(tuple(key)).encode()).hexdigest()[:32] + ".json"
