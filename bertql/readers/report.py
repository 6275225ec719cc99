"""What reading a corpus found, besides its contexts."""

from dataclasses import dataclass, field

from bertql.common.text import counted

_NAMED = 3


@dataclass
class RowTally:
    """A count of rows, with a description of the first few."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, description: str) -> None:
        self.count += 1
        if len(self.first) < _NAMED:
            self.first.append(description)

    def __str__(self) -> str:
        rest = self.count - len(self.first)
        return "; ".join(self.first) + f"; and {rest:,} more" * bool(rest)


@dataclass
class ReadReport:
    """Filled in as the contexts are read. `total` counts the source's `unit`s, if they were all read or counted."""

    unit: str = "line"
    total: int | None = None
    next_context_id: int = 0
    next_doc: int = 0
    without_text: RowTally = field(default_factory=RowTally)
    cut_words: RowTally = field(default_factory=RowTally)

    def notes(self) -> list[str]:
        notes = []
        if self.without_text.count:
            notes.append(f"{counted(self.without_text.count, 'row')} without text left out: {self.without_text}")
        if self.cut_words.count:
            notes.append(
                f"{counted(self.cut_words.count, 'span')} cut a word: {self.cut_words}. "
                "Offsets count characters from 0, not bytes, and the end is exclusive"
            )
        return notes
