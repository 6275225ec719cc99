"""What a build is asked to do. INGEST, ISOLATE and CORRUPT differ only in their contexts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bertql.build.shards import ContextFilter
from bertql.common.models import ModelInfo, ModelName
from bertql.readers.contexts import Context
from bertql.readers.report import ReadReport
from bertql.store.options import BuildOptions

if TYPE_CHECKING:
    from bertql.encoder.encoder import Encoder
    from bertql.encoder.pieces import PieceSplitter


@dataclass(frozen=True)
class Build:
    """`kinds` are the tables to publish. `passes` and the option `limit` choose among the `contexts`."""

    name: str
    verb: str
    model: ModelInfo
    options: BuildOptions
    contexts: Iterable[Context]
    replace: bool = False
    report: ReadReport = field(default_factory=ReadReport)  # complete once the contexts have been read
    passes: ContextFilter | None = None
    source_stamp: object = None  # JSON that changes whenever the contexts that pass may, if there is such a thing
    wordlist: Sequence[str] | None = None
    word_counts: dict[str, int] | None = None  # in place of counted ones, for isolated words
    spellings: dict[str, str] | None = None  # what the model reads for each of those
    kinds: tuple[str, ...] = ("words", "tokens", "contexts")
    model_label: str = ""
    aliases: dict[str, ModelName] = field(default_factory=dict)
    origin: dict[str, str] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    model_defaults: list[str] = field(default_factory=list)
    format_1_contexts: Iterable[Context] | None = None  # what release 0.2.0 read in their place, where that differs

    @property
    def listed_words(self) -> Sequence[str] | None:
        return self.wordlist if self.word_counts is None else list(self.word_counts)


@dataclass(frozen=True)
class Runtime:
    """Where the model runs. With a `cluster`, that is on its workers' `device`, and `encoder` is not called."""

    splitter: Callable[[], PieceSplitter]
    encoder: Callable[[], Encoder]
    cluster: Any = None
    device: str | None = None
