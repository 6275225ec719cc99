"""Wrong contexts: one word of each is swapped for a member of its confusion set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bertql.build.shards import ORIGIN_SCHEMA
from bertql.common.casing import lower, upper
from bertql.common.errors import BertqlError
from bertql.kernels.confusions import Lexicon, confusion_sets
from bertql.kernels.sampling import seeded_hash, token_keys
from bertql.readers.contexts import Context, Origin
from bertql.readers.documents import Document
from bertql.store.options import BuildOptions

if TYPE_CHECKING:
    from bertql.store.tables import Table


def corrupted_contexts(
    source: Table, vocabulary: Sequence[str], options: BuildOptions, lexicon: Lexicon, seed: int
) -> Iterator[Context]:
    """A context none of whose words has a confusion set is left out."""
    swapper = _Swapper(vocabulary, options, lexicon, seed)
    schema = pa.schema(list(source.schema)[3:])  # those after context_id, doc and text
    swapped = False
    origins = [name for name in ORIGIN_SCHEMA.names if name in source.full_schema.names]
    for batch in source.scan([*source.schema.names, "_starts", "_ends", *origins]):
        rows = batch.to_pylist()
        for row, position in zip(rows, swapper.choose_positions(rows), strict=True):
            if position is not None:
                swapped = True
                context = swapper.swap(row, position, Document({name: row[name] for name in schema.names}, schema))
                yield replace(context, origin=Origin(*(row[name] for name in origins))) if origins else context
    if not swapped:
        raise BertqlError("no context has a word that can be swapped", "Use a larger vocabulary in the same language.")


class _Swapper:
    def __init__(self, vocabulary: Sequence[str], options: BuildOptions, lexicon: Lexicon, seed: int) -> None:
        self.vocabulary = vocabulary
        self.known = set(vocabulary)
        self.lowercase = options["case"] == "lower"
        self.case_rules = options["case_rules"]
        self.lexicon = lexicon
        self.seed = seed
        self.confusions: dict[str, list[str]] = {}

    def choose_positions(self, rows: Sequence[dict[str, Any]]) -> list[int | None]:
        """Each context's first word, in a random order, that has a confusion set. Only those sets are computed."""
        queues = [self._candidates(row) for row in rows]
        while True:
            for row, queue in zip(rows, queues, strict=True):
                while queue and self.confusions.get(self._word(row, queue[-1])) == []:
                    queue.pop()
            wanted = {self._word(row, queue[-1]) for row, queue in zip(rows, queues, strict=True) if queue}
            if not (new := sorted(wanted - self.confusions.keys())):
                return [queue[-1] if queue else None for queue in queues]
            for word, near in zip(new, confusion_sets(new, self.vocabulary, self.lexicon), strict=True):
                self.confusions[word] = [self.vocabulary[place] for place, _ in near]

    def swap(self, row: dict[str, Any], position: int, document: Document) -> Context:
        original, start, end = self._word(row, position), row["_starts"][position], row["_ends"][position]
        choices = self.confusions[original]
        word = choices[int(self._random(row, [position], "confusion")[0] % np.uint64(len(choices)))]
        form = _capitalized_like(row["text"][start:end], word, self.case_rules) if self.lowercase else word
        text = row["text"][:start] + form + row["text"][end:]
        labels: list[dict[str, Any]] = [{"original": original}]
        return Context(row["context_id"], row["doc"], text, document, [(start, start + len(form))], labels, position)

    def _candidates(self, row: dict[str, Any]) -> list[int]:
        positions = [position for position in range(len(row["_starts"])) if self._word(row, position) in self.known]
        return [positions[index] for index in np.argsort(self._random(row, positions, "swap"))]

    def _word(self, row: dict[str, Any], position: int) -> str:
        form = row["text"][row["_starts"][position] : row["_ends"][position]]
        return lower(form, self.case_rules) if self.lowercase else form

    def _random(self, row: dict[str, Any], positions: Sequence[int], purpose: str) -> np.ndarray:
        return seeded_hash(
            token_keys(np.full(len(positions), row["context_id"]), np.array(positions)), self.seed, purpose
        )


def _capitalized_like(original: str, word: str, rules: str | None) -> str:
    if len(original) > 1 and original.isupper():
        form = upper(word, rules)
    else:
        form = upper(word[0], rules) + word[1:] if original[0].isupper() else word
    return form if lower(form, rules) == word else word  # ß has no capital that lower-cases back to it
