"""A table's rows as BOOTSTRAP draws them: group by group, or for VERSUS each group together with its baseline."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import listed, normalize
from bertql.language.syntax import Clause
from bertql.render.values import exact_text, is_numeric, rows_of

_MOST_LISTED = 15


@dataclass(frozen=True)
class GroupedRows:
    """Rows, each with the cell that aggregates it and the unit that draws it. A stratum's units are drawn together."""

    places: np.ndarray
    cells: np.ndarray
    units: np.ndarray  # numbered from 0, stratum by stratum
    strata: np.ndarray  # the number of units in each

    @property
    def cell_count(self) -> int:
        return int(self.cells.max()) + 1

    @property
    def effective(self) -> np.ndarray:
        """For each stratum, the number of equal units that would tell as much."""
        sizes, owners = np.bincount(self.units), np.repeat(np.arange(len(self.strata)), self.strata)
        return (np.bincount(owners, sizes) ** 2.0 / np.bincount(owners, sizes**2.0)).round(6)


def baselines_of(groups: pa.Table, versus: Clause[tuple[str, str]]) -> dict[int, int | None]:
    """For each row of BY's values but the baselines, the baseline that differs from it only in the VERSUS column."""
    name, written = versus.value
    names = [own.lower() for own in groups.column_names]
    if name.lower() not in names:
        hint = f"Add it to BY, as in BY {name} UNIT word VERSUS {name} {written}."
        raise BertqlError(f"VERSUS compares the groups of BY, and {name} is not among its columns", hint, versus.span)
    at, rows = names.index(name.lower()), list(rows_of(groups))
    values = [row[at] for row in rows]
    chosen = _matching(values, written, is_numeric(groups[at].type))
    if not chosen:
        known = list(dict.fromkeys(exact_text(value) for value in values if value is not None))
        hint = f"Name one of its values, such as {listed(known[:_MOST_LISTED], 'or')}." if known else "It is all NULL."
        raise BertqlError(f"no row has {name} {written}", hint, versus.span)
    if len(chosen) == len(rows):
        raise BertqlError(f"every row has {name} {written}", "Keep the rows to compare with them.", versus.span)
    others = [repr(row[:at] + row[at + 1 :]) for row in rows]  # which may hold lists
    baselines = {others[group]: group for group in chosen}
    return {group: baselines.get(own) for group, own in enumerate(others) if group not in chosen}


def paired_groups(sizes: np.ndarray, units: np.ndarray, pairs: dict[int, int]) -> tuple[list[int], GroupedRows]:
    """The groups that share units with their baselines, and a stratum of those units for each, with two cells.

    The rows come group by group, `sizes` of each, and `units` names a unit alike in all groups.
    """
    members = np.split(np.arange(len(units)), np.cumsum(sizes)[:-1])
    compared: list[int] = []
    strata, parts, drawn = [], [np.zeros((3, 0), np.int64)], 0
    for group, baseline in pairs.items():
        sides = members[group], members[baseline]
        if not len(common := np.intersect1d(units[sides[0]], units[sides[1]])):
            continue
        for cell, rows in enumerate(sides, 2 * len(compared)):
            kept = rows[np.isin(units[rows], common)]
            parts.append(np.stack([kept, np.full(len(kept), cell), drawn + np.searchsorted(common, units[kept])]))
        compared.append(group)
        strata.append(len(common))
        drawn += len(common)
    places, cells, numbers = np.hstack(parts)
    return compared, GroupedRows(places, cells, numbers, np.array(strata))


def _matching(values: list[Any], written: str, are_numbers: bool) -> set[int]:
    """Letter case counts only where it tells two values apart."""
    known = {place: value for place, value in enumerate(values) if value is not None}
    if are_numbers:
        with suppress(ValueError):
            return {place for place, value in known.items() if float(value) == float(written)}
    texts, wanted = {place: normalize(exact_text(value)) for place, value in known.items()}, normalize(written)
    exact = {place for place, text in texts.items() if text == wanted}
    return exact or {place for place, text in texts.items() if text.lower() == wanted.lower()}
