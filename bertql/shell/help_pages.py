"""How .help is laid out."""

import re
from collections.abc import Iterator, Mapping

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from bertql.common.errors import BertqlError, suggest
from bertql.common.text import listed
from bertql.language.completion import next_keywords
from bertql.shell.help_topics import sections, topic, topic_names
from bertql.shell.highlighting import STYLES, highlighted

KEYS = "A semicolon or an empty line runs a statement. Tab completes, Ctrl-R searches the history, Ctrl-C cancels."
_KEYWORD_STYLE = STYLES["keyword"][0]


def overview(commands: Mapping[str, str]) -> Iterator[RenderableType]:
    """`commands` gives each shell command's meaning by its usage."""
    yield Text("Topics", "bold")
    yield _grid({title: ", ".join(names) for title, names in sections().items()})
    yield Text("\nCommands", "bold")
    yield _grid(commands)
    yield Text(f"\n{KEYS}")


def page(typed: str) -> Iterator[RenderableType]:
    """A topic's page. SHOW gives every topic that starts with it, and a clause such as APPROX those that take it."""
    wanted = " ".join(typed.upper().split())
    names = [name for name in topic_names() if f"{name} ".startswith(f"{wanted} ")]
    names = names or [name for name in topic_names() if wanted in re.findall(r"\w+", topic(name).syntax.upper())]
    if not names:
        raise BertqlError(f"there is no help on {typed}", suggest(typed, topic_names(), "Type .help for the topics."))
    for name in names:
        syntax = Text(topic(name).syntax + _shared_clauses(name))
        syntax.highlight_regex(r"\b[A-Z]{2,}\b", _KEYWORD_STYLE)
        yield Text.assemble("\n" * (name != names[0]), (name, "bold"), f": {topic(name).meaning}\n")
        yield Padding.indent(syntax, 2)
        yield Text("\nExample", "bold")
        yield Padding.indent(highlighted(topic(name).example), 2)


def _shared_clauses(name: str) -> str:
    """Asked of the grammar, so that the help cannot drift from it."""
    if name not in sections()["queries"]:
        return ""
    accepted = next_keywords(topic(name).example.removesuffix(";").rpartition(";")[2])
    return "\n  also takes " + listed(
        clause for clause in (*sections()["clauses"], "UNIT", "PLOT") if clause in accepted
    )


def _grid(rows: Mapping[str, str]) -> RenderableType:
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_column(style="cyan", no_wrap=True)
    for name, text in rows.items():
        grid.add_row(Text(name), Text(text))
    return Padding.indent(grid, 2)
