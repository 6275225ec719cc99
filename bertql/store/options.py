"""A build's options, in the one form that they have from the statement to the catalog."""

from collections.abc import Mapping
from typing import Any, TypedDict


class BuildOptions(TypedDict, total=False):
    """None means no bound. IMPORT has only `case`, `limit` and `precision`."""

    layers: list[int]
    context_unit: str
    context_size: int
    language: str
    split: str
    case: str
    vocab: int | None
    min_occurrences: int
    max_occurrences: int
    keep: int | None
    keep_per_word: bool
    pool: str
    limit: int | None
    truncate: int | None
    precision: str
    compute: str
    prefix: str
    context_pool: str
    case_rules: str | None
    keep_contexts: bool
    span: bool


# What a collection means if it was built before an option existed. A new option is added here.
IMPLIED_OPTIONS: BuildOptions = {
    "compute": "float32",
    "prefix": "",
    "context_pool": "mean",
    "case_rules": None,
    "keep_contexts": False,
    "span": False,
}
DEFAULT_OPTIONS: BuildOptions = {
    "layers": [],
    "context_unit": "sentences",
    "context_size": 2,
    "language": "en",
    "split": "words",
    "case": "lower",
    "vocab": 50_000,
    "min_occurrences": 1,
    "max_occurrences": 500,
    "keep": 100_000,
    "keep_per_word": False,
    "pool": "mean",
    "limit": None,
    "truncate": None,
    "precision": "float16",
    **IMPLIED_OPTIONS,
}


def effective(options: BuildOptions) -> dict[str, Any]:
    """Without the later options that change nothing, so that adding one leaves earlier fingerprints as they are."""
    implied: Mapping[str, object] = IMPLIED_OPTIONS
    return {name: value for name, value in options.items() if name not in implied or implied[name] != value}


def differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    """The options that both have, with other values."""
    return [name for name in one if name in other and one[name] != other[name]]
