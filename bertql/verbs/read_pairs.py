"""READ PAIRS source"""

from dataclasses import dataclass

from bertql.common.text import counted
from bertql.engine.scope import Scope
from bertql.engine.sources import pairs_of
from bertql.engine.steps import Command, Line, Output, Step
from bertql.language.statements import Help, Query
from bertql.language.syntax import PairsLayout, Source
from bertql.render.schema import ResultSchema


@dataclass(frozen=True)
class ReadPairs(Query, PairsLayout):
    source: Source

    help = Help(
        "a dictionary or similarity file as it is understood.",
        'READ PAIRS "file" | table [COLUMNS source, target, score] [SEPARATOR "|"] [REVERSED]',
        "READ PAIRS dictionary REVERSED;",
    )

    def prepare(self, scope: Scope) -> Step:
        schema = ResultSchema(keys=("source", "target"), measures=("score",))
        pairs = schema.attached_to(pairs_of(self.source, self, scope))
        return Command(Line("read", counted(len(pairs), "pair")), lambda: Output(pairs))
