"""DROP COLLECTION name. It also removes what an interrupted build of that name left behind."""

from dataclasses import dataclass

from bertql.build.publishing import exclusively
from bertql.common.errors import BertqlError
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Step
from bertql.language.statements import Help, Statement
from bertql.language.syntax import Flag, Reference
from bertql.store.catalog import slot_of


@dataclass(frozen=True)
class DropCollection(Statement):
    collection: Reference
    if_exists: Flag | None = None

    help = Help(
        "delete a collection and its vectors.", "DROP COLLECTION [IF EXISTS] name", "DROP COLLECTION IF EXISTS cakes;"
    )

    def prepare(self, scope: Scope) -> Step:
        reference, store, reporter = self.collection, scope.session.store, scope.session.reporter
        if reference.part is not None:
            model = f'@"{reference.model.value}"' if reference.model else ""
            hint = f"To delete all its tables and vectors, write: DROP COLLECTION {reference.name}{model}"
            raise BertqlError("a collection is dropped whole", hint, reference.span)
        published = scope.find_collection(reference)
        possible = [slot_of(reference.name, model) for model in (scope.model_of(reference), None)]
        slots = [
            slot for slot in possible if (published and published.slot == slot) or any(store.workspace(slot).glob("*"))
        ]
        if not slots and not self.if_exists:
            scope.collection(reference)

        def drop() -> None:
            store.require_writable()
            for slot in slots:
                with exclusively(store, slot, reference.name, reporter):
                    store.withdraw(slot)
            if slots:
                reporter.say(f"{reference.name}: dropped")

        return Command(Line("drop", reference.name if slots else "nothing"), drop)
