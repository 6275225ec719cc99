"""What a result's columns are for. A verb declares it, and it travels in the Arrow table's metadata."""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from typing import Any, Self

import pyarrow as pa

SWEEP_AXES = ("model", "layer", "shift", "metric", "seed")  # the language reserves these names for sweeps
_METADATA_KEY = b"bertql"


@dataclass(frozen=True)
class ResultSchema:
    axes: tuple[str, ...] = ()  # a query runs once for each combination of their values
    keys: tuple[str, ...] = ()  # with the axes, they tell one row from another
    measures: tuple[str, ...] = ()
    higher_is_better: tuple[str, ...] = ()  # the measures that have a best layer
    lower_is_better: tuple[str, ...] = ()
    headline: str | None = None  # a score's main measure, which `low` and `high` bound
    unit: str | None = None  # what is resampled for an interval, such as "word" or "doc"
    unit_columns: tuple[str, ...] = ()  # in the rows behind a score, the column of that unit, or two for a pair
    set_pair: tuple[str, ...] = ()  # two columns that together name a pair of sets
    coordinates: tuple[str, ...] = ()  # the two columns of a map, whose values mean nothing in themselves
    occurrence: tuple[str, ...] = ()  # a context, and the start and the end of a span in it
    labelled_text: tuple[str, ...] = ()  # the word and its label, where the rows are the words of one text

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        """A table that declares nothing still has the sweep axes that it names."""
        declared = cls.declared_by(table.schema) or cls(axes=SWEEP_AXES)
        return declared.restricted_to(table.column_names)

    @classmethod
    def declared_by(cls, schema: pa.Schema) -> Self | None:
        stored = (schema.metadata or {}).get(_METADATA_KEY)
        return None if stored is None else cls._from_json(stored)

    @classmethod
    @lru_cache(256)
    def _from_json(cls, stored: bytes) -> Self:
        known = {field.name for field in fields(cls)}
        roles: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in json.loads(stored).items()
        }
        return cls(**{name: value for name, value in roles.items() if name in known})

    @classmethod
    def inherited(cls, sources: Iterable[Self], columns: Collection[str]) -> Self:
        """For SQL over other results: a column that keeps its name keeps its part."""
        merged: dict[str, Any] = {"axes": SWEEP_AXES}
        for source in sources:
            for name, value in asdict(source.restricted_to(columns)).items():
                if name in (*_WHOLE, "headline", "unit"):
                    merged[name] = merged.get(name) or value
                else:
                    merged[name] = tuple(dict.fromkeys((*merged.get(name, ()), *value)))
        return cls(**merged).restricted_to(columns)

    def restricted_to(self, columns: Collection[str]) -> Self:
        roles: dict[str, Any] = asdict(self) | {"headline": self.headline if self.headline in columns else None}
        for name, value in roles.items():
            if isinstance(value, tuple):
                present = tuple(column for column in value if column in columns)
                roles[name] = () if name in _WHOLE and present != value else present
        return type(self)(**roles)

    def attached_to(self, table: pa.Table) -> pa.Table:
        return table.replace_schema_metadata({_METADATA_KEY: _as_json(self, tuple(table.column_names))})


@lru_cache(256)  # a quick query would spend a twentieth of its time here
def _as_json(schema: ResultSchema, columns: tuple[str, ...]) -> str:
    return json.dumps({name: value for name, value in asdict(schema.restricted_to(columns)).items() if value})


# Of no use unless all their columns are there.
_WHOLE = ("unit_columns", "set_pair", "coordinates", "occurrence", "labelled_text")
