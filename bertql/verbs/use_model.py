"""USE MODEL"""

from dataclasses import dataclass, replace

from bertql.common.errors import pointing_at
from bertql.common.models import DEFAULT_MODEL, ModelName
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Step
from bertql.language.statements import Help, Statement
from bertql.language.syntax import Clause, File, Flag, Value


@dataclass(frozen=True)
class UseModel(Statement):
    named: Value[str] | File
    alias: Clause[str] | None = None
    random: Flag | None = None
    revision: Clause[str] | None = None

    help = Help(
        "choose this connection's model. RANDOM is the same one untrained.",
        'USE MODEL "hub id or folder" [AS alias] [RANDOM] [REVISION "name"]\nUSE MODEL alias',
        f'USE MODEL "{DEFAULT_MODEL}" AS mbert;',
    )

    def prepare(self, scope: Scope) -> Step:
        if isinstance(self.named, File):
            with pointing_at(self.named.span):
                model = scope.models.aliases.get(self.named.path.lower()) or ModelName.written_as(self.named.path)
            model = replace(model, random=model.random or bool(self.random))
        else:
            model = scope.models.named(self.named)

        def use() -> None:
            pool = scope.session.models
            pool.chosen = model
            if self.alias:
                pool.aliases.pop(self.alias.value, None)  # the latest alias is the one that results show
                pool.aliases[self.alias.value] = model

        return Command(Line("use", "reads no vectors and loads no model"), use)
