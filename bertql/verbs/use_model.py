"""USE MODEL"""

from dataclasses import dataclass, replace
from functools import partial

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.models import DEFAULT_MODEL, ModelName
from bertql.engine.models import ModelNames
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
        models, alias = scope.models, self.alias.value if self.alias else None
        model = self._quoted(self.named, models) if isinstance(self.named, File) else models.named(self.named)
        if self.alias:
            with pointing_at(self.alias.span):
                models.require_alias_free(self.alias.value, model)
        return Command(Line("use", "reads no vectors and loads no model"), partial(models.pool.use, model, alias))

    def _quoted(self, quoted: File, models: ModelNames) -> ModelName:
        """An alias, a folder or a hub id. A known model's name serves too, where it could be neither."""
        text, aliased = quoted.path, models.aliases.get(quoted.path.lower())
        try:
            with pointing_at(quoted.span):
                written = ModelName.written_as(text)
        except BertqlError:
            if text.lower() not in models.by_name:
                raise
            return self._variant(models.by_name[text.lower()])
        if aliased and written.is_folder and self._variant(aliased) != self._variant(written):
            raise BertqlError(
                f"{text} is both a folder and the alias of another model, {aliased.spelled_out}",
                f'Write USE MODEL "./{text}" for the folder, or USE MODEL {text} for the alias.',
                quoted.span,
            )
        return self._variant(aliased or written)

    def _variant(self, model: ModelName) -> ModelName:
        if self.revision:
            with pointing_at(self.revision.span):
                model = model.at_revision(self.revision.value)
        return replace(model, random=True) if self.random else model
