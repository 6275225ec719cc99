"""What an interval resamples: words, documents, contexts, rows, or the values of the UNIT column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError, Span
from bertql.common.text import counted, listed
from bertql.engine.kinds import WORDS
from bertql.engine.scores import Stratum
from bertql.engine.stored import StoredSet
from bertql.kernels.intervals import FEWEST_IN_A_STRATUM, FEWEST_UNITS, effective_count
from bertql.kernels.resampling import NO_UNIT, Units
from bertql.language.syntax import Clause

_NOUNS = {"word": "word", "doc": "document", "context_id": "context", "context_id_a": "context", None: "row"}
_PLACES = ("doc", "context_id")  # from the larger unit to the smaller


@dataclass(frozen=True)
class ChosenUnits:
    units: Units
    nouns: tuple[str, ...]
    has_few_documents: bool  # so that contexts stand in for them

    @classmethod
    def of(cls, strata: Sequence[Stratum], unit: Clause[str] | None) -> ChosenUnits:
        """Sets that share a word, or a document of one collection, share its draw."""
        sides = [side for stratum in strata for side in stratum.sides]
        families: dict[Hashable, list[int]] = {}
        for place, side in enumerate(sides):
            if not _is_given(side):
                families.setdefault(_family(side, unit), []).append(place)
        numbers = [np.broadcast_to(np.int32(NO_UNIT), len(side.positions)) for side in sides]
        nouns: dict[str, None] = {}
        count, has_few_documents = 0, False
        for places in families.values():
            members = [sides[place] for place in places]
            columns = _candidates(members[0], unit)
            counts = []
            for column in columns:
                own = numbered([_labels(side, column, unit.span if unit else None) for side in members])
                counts.append(max(int(side.max(initial=-1)) for side in own) + 1)
                if min(effective_count(np.bincount(side)) for side in own) >= FEWEST_UNITS:
                    break
            for place, side_numbers in zip(places, own, strict=True):
                numbers[place] = side_numbers + count
            count += counts[-1]
            nouns[_NOUNS.get(column, f"{column} value")] = None
            has_few_documents |= columns[0] == "doc" and counts[0] != counts[-1]  # else each is one context
        ordered = iter(numbers)
        units = Units.of([[next(ordered) for _ in stratum.sides] for stratum in strata])
        return cls(units, tuple(nouns) or ("row",), has_few_documents)

    @property
    def are_enough(self) -> bool:
        return self.units.effective >= FEWEST_UNITS and self.units.smallest_side >= FEWEST_IN_A_STRATUM

    @property
    def plural(self) -> str:
        return listed(f"{noun}s" for noun in self.nouns)

    @property
    def description(self) -> str:
        count = self.units.count
        return counted(count, self.nouns[0]) if len(self.nouns) == 1 else f"{count:,} {self.plural}"

    def too_few(self, span: Span, what: str = "an interval", grouped_by: str | None = None) -> BertqlError:
        """Why these are not enough."""
        units, hint = self.units, "Score more items, or name a smaller unit that is still independent with UNIT."
        where, subject = (f" in each {grouped_by} group", "one has") if grouped_by else ("", "has")
        if grouped_by:
            name = grouped_by if grouped_by.isidentifier() else f'"{grouped_by}"'
            hint = (
                "For an interval of the mean over the groups, leave out CONFIDENCE and VERSUS, and write "
                f"BOOTSTRAP (query) USING (avg(value)) BY layer, measure UNIT {name}."
            )
        if units.count >= FEWEST_UNITS and units.smallest_side < min(FEWEST_IN_A_STRATUM, units.effective):
            message = f"one of the sets has only {int(units.smallest_side)} of the {self.description}"
            message = f"in one {grouped_by} group, {message}" if grouped_by else message
            return BertqlError(f"{message}, and {what} needs {FEWEST_IN_A_STRATUM} in each", hint, span)
        unequal = f", so unequal that they count as {int(units.effective)}" * (units.count >= FEWEST_UNITS)
        return BertqlError(
            f"{what} needs {FEWEST_UNITS} units{where}, and {subject} {self.description}{unequal}", hint, span
        )


def numbered(columns: Sequence[pa.ChunkedArray]) -> list[np.ndarray]:
    """Each value's rank among the distinct values of all the columns, from 0. NULL is one more value."""
    encoded = [column.combine_chunks().dictionary_encode() for column in columns]
    values = [pa.concat_arrays([part.dictionary, pa.nulls(1, part.dictionary.type)]) for part in encoded]
    if len({part.type for part in values}) > 1:
        values = [part.cast(pa.large_string()) for part in values]
    ranks = pc.rank(pa.concat_arrays(values), tiebreaker="dense").to_numpy().astype(np.int32)
    starts = np.cumsum([0, *map(len, values)])
    places = (part.indices.cast(pa.int32()).fill_null(len(part.dictionary)).to_numpy() for part in encoded)
    own = [ranks[start:].take(indices) for start, indices in zip(starts, places, strict=False)]
    is_used = np.bincount(np.concatenate(own), minlength=len(ranks) + 1) > 0
    numbers = np.cumsum(is_used, dtype=np.int32) - 1
    return [numbers[part] for part in own]


def _is_given(side: Stratum) -> bool:
    """One named word, text or mean is the subject of the question, and no sample."""
    population = side.population
    is_from_corpus = isinstance(population, StoredSet) and population.kind is not WORDS
    return not isinstance(population, pa.Table) and not is_from_corpus and len(population) == 1


def _family(side: Stratum, unit: Clause[str] | None) -> Hashable:
    """Within a family, equal labels are one unit."""
    population = side.population
    if not isinstance(population, StoredSet):
        return id(population)
    is_place = unit.value.lower() in (*_PLACES, "id") if unit else population.kind is not WORDS
    return population.collection.name if is_place else None


def _candidates(side: Stratum, unit: Clause[str] | None) -> Sequence[str | None]:
    """The first column with enough values is taken, or else the last. None stands for the rows themselves."""
    population = side.population
    if unit:
        return [unit.value]
    if side.unit:
        return [side.unit, None]
    if isinstance(population, StoredSet):
        return ["word"] if population.kind is WORDS else _PLACES
    if not isinstance(population, pa.Table):
        return [None]
    names = population.column_names
    return [name for name in _PLACES if name in names and population[name].null_count < len(population)] or [None]


def _labels(side: Stratum, column: str | None, span: Span | None) -> pa.ChunkedArray:
    if column is None:
        return pa.chunked_array([side.positions])
    labels = side.column(column, span)
    if pa.types.is_nested(labels.type):
        raise BertqlError(f"{column} holds lists or records", "Name a column of plain values.", span)
    return labels.cast(pa.string()) if pa.types.is_null(labels.type) else labels
