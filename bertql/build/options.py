"""What a build is asked to do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BuildOptions:
    """The defaults are INGEST's. None means no bound."""

    layers: tuple[int, ...]
    context_unit: str = "sentences"
    context_size: int = 2
    language: str = "en"
    split: str = "words"
    case: str = "lower"
    vocab: int | None = 50_000
    min_occurrences: int = 1
    max_occurrences: int = 500
    keep: int | None = 100_000
    keep_per_word: bool = False
    pool: str = "mean"
    limit: int | None = None
    truncate: int | None = None
    precision: str = "float16"
