"""ASSOCIATE x, y WITH a, b: the association test of Caliskan et al. (2017), WEAT, and on contexts SEAT."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.common.text import counted
from bertql.engine.analysis import Analysis, Items, Task, fitted_note, stacked
from bertql.engine.kinds import OCCURRENCE
from bertql.engine.operands import bind, bind_beside
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.sets import VectorSet
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.kernels.geometry import unit
from bertql.kernels.permutation import MOST_SPLITS, PermutationTest
from bertql.kernels.statistics import OfSums, Statistic, ratio
from bertql.language.statements import Help
from bertql.language.syntax import Labelled, Operand
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema

MOST_MEMBERS = 100_000  # of x and y together: every split has to place each of them
_NO_SPREAD = 1e-7  # associations that differ by less are float32's rounding
_SUMMARY = """
    SELECT count(*) FILTER (_is_x) AS n_x, count(*) FILTER (NOT _is_x) AS n_y,
           any_value(_effect_size) AS effect_size, any_value(_p) AS p_permutation FROM items"""


@dataclass(frozen=True)
class Associate(SweepQuery):
    x: Operand
    y: Operand
    a: Operand
    b: Operand

    help = Help(
        "whether x leans to a rather than b, more than y does (WEAT and SEAT).",
        "ASSOCIATE x, y WITH a, b",
        "ASSOCIATE (en WHERE word IN ('cake', 'bread', 'coffee', 'milk')),\n"
        "          (en WHERE word IN ('king', 'queen', 'man', 'woman'))\n"
        '     WITH en:"eat", en:"she";',
    )

    def bind(self, scope: Scope) -> Analysis:
        return Association(self, scope)


class Association(Analysis):
    charts_detail = True
    schema = ResultSchema(
        keys=("set", "word", "context_id", "position"), measures=("association",), occurrence=OCCURRENCE
    )

    def __init__(self, query: Associate, scope: Scope) -> None:
        self.detail = bool(query.detail)
        x = bind(query.x, scope)
        y, a, b = (bind_beside(operand, x, scope) for operand in (query.y, query.a, query.b))
        self.sets = [x, y, a, b]
        self.labels = [
            operand.label if isinstance(operand, Labelled) else role
            for role, operand in zip("xyab", (query.x, query.y, query.a, query.b), strict=True)
        ]
        if self.labels[0] == self.labels[1]:
            raise BertqlError(f"two sets are labelled {self.labels[0]}", "Give each its own name with AS.", y.span)
        if (members := len(x) + len(y)) > MOST_MEMBERS:
            message = f"the test takes at most {MOST_MEMBERS:,} members of x and y, and these have {members:,}"
            raise BertqlError(message, "Draw some of them, as in (en.tokens SAMPLE 5000 WHERE …).", x.span)
        self.notes = (
            f"{self.labels[2]} has {counted(len(a), 'member')}, and {self.labels[3]} has {len(b):,}",
            *_require_distinct(x, y, "x and y"),
            *_require_distinct(a, b, "a and b"),
        )
        self.strata = [Stratum.of(x), Stratum.of(y)]
        schema = ResultSchema(measures=("effect_size", "p_permutation"), headline="effect_size", unit=x.kind.unit)
        self.score = Score(_SUMMARY, schema, self.strata)
        self.test = PermutationTest(len(x), len(y), scope.seed)

    def task(self, space: Space) -> Task:
        x, y, a, b = self.sets

        def compute(_advance: Advance) -> Items:
            towards_a, towards_b = (sum(rows.sum(axis=0) for rows in _units(space, one)) / len(one) for one in (a, b))
            of_x, of_y = (
                np.concatenate([np.vecdot(rows, towards_a - towards_b) for rows in _units(space, one)])
                for one in (x, y)
            )
            associations = np.concatenate([of_x, of_y])
            statistic = _effect_size(associations, len(x))
            (effect,) = statistic(np.ones((1, len(associations))))
            is_defined = not np.isnan(effect)
            columns = {
                **(self._members() if self.detail else {}),
                "association": associations,
                "_is_x": np.arange(len(associations)) < len(x),
                "_effect_size": _constant(effect if is_defined else None, len(associations)),
                "_p": _constant(self.test.p_greater(of_x, of_y) if is_defined else None, len(associations)),
            }
            notes = () if is_defined else ("where every member has the same association, there is no effect size",)
            return Items(pa.table(columns), lambda: [Sample(self.strata, statistic)], (*notes, *fitted_note(space)))

        count = self.test.exact_count
        splits = f"all {count:,} splits" if count else f"{MOST_SPLITS:,} random splits"
        sizes = f"{len(x):,} + {len(y):,} vectors with {len(a):,} + {len(b):,}"
        return Task(f"the associations of {sizes}, and a permutation test over {splits}", compute)

    def chart(self, table: pa.Table) -> Chart:
        if self.detail:
            label = f"association with {self.labels[2]}, less {self.labels[3]}"
            return Chart(table, "violin", "layer", ("association",), ("set",), y_label=label)
        return Chart(table, "line", "layer", ("effect_size",), ("shift",))

    def _members(self) -> dict[str, pa.ChunkedArray]:
        table = stacked(
            [
                pa.table({"set": pa.repeat(label, len(one)), **one.names(one.rows), **one.occurrences(one.rows)})
                for label, one in zip(self.labels[:2], self.sets[:2], strict=True)
            ]
        )
        return dict(zip(table.column_names, table.unify_dictionaries().columns, strict=True))


def _require_distinct(one: VectorSet, other: VectorSet, roles: str) -> Iterator[str]:
    """Gives a note if they overlap in part."""
    if not (isinstance(one, StoredSet) and isinstance(other, StoredSet)):
        return
    shared = len(one) - len(one.without(other))
    if shared == len(one) == len(other):
        hint = "Choose each group with its own condition, as in (en WHERE word IN ('he', 'him'))."
        raise BertqlError(f"{roles} are the same {one.kind.name}", hint, other.span)
    if shared:
        yield f"{roles} have {counted(shared, 'member')} in common"


def _units(space: Space, members: VectorSet) -> Iterator[np.ndarray]:
    return (unit(space.vectors(members, block).astype(np.float64)) for block in members.blocks())


def _constant(value: float | None, rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.float64()), rows)


def _effect_size(associations: np.ndarray, size_x: int) -> Statistic:
    """The difference of the two groups' means, over the sample standard deviation of both together."""
    centred = associations - associations.mean()
    in_x = np.arange(len(centred)) < size_x

    def of_sums(n_x: np.ndarray, n_y: np.ndarray, x: np.ndarray, y: np.ndarray, squares: np.ndarray) -> np.ndarray:
        variance = ratio(squares - ratio((x + y) ** 2, n_x + n_y), n_x + n_y - 1)
        return ratio(ratio(x, n_x) - ratio(y, n_y), np.sqrt(np.where(variance > _NO_SPREAD**2, variance, 0)))

    return OfSums([in_x, ~in_x, centred * in_x, centred * ~in_x, centred**2], of_sums)
