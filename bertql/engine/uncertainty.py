"""CONFIDENCE and VERSUS: the intervals and paired tests of a score's rows, taken as its cells are computed."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError, Span
from bertql.common.text import counted, listed
from bertql.engine.scores import Sample, Score
from bertql.engine.steps import Line
from bertql.engine.units import ChosenUnits
from bertql.engine.versus import Baseline, paired
from bertql.kernels.intervals import FEWEST_UNITS, Resamples, holm
from bertql.kernels.resampling import FEWEST_RESAMPLES, RESAMPLES, resample
from bertql.language.syntax import Clause
from bertql.render.schema import ResultSchema
from bertql.render.values import rows_of

INTERVAL = ("low", "high")
COMPARISON = ("difference", "difference_low", "difference_high", "p_value")
FEW_DOCUMENTS = (
    f"the rows that are scored in a set or group come mostly from under {FEWEST_UNITS} documents, "
    "so contexts are resampled instead"
)
NO_WIDTH = "an interval has no width where all resamples agree"
NO_COUNTERPART = "a row that has no counterpart in the baseline is not compared"
ONLY_COMMON_ITEMS = "a difference counts only the items that both rows have, so it is not theirs as shown"
_AN_INTERVAL, _A_COMPARISON = "an interval", "a comparison"
_LEVELS = (0.5, 0.999)
_IN_THE_TAILS = 20  # resamples, at the least

type Coordinates = Mapping[str, int | str]


@dataclass(frozen=True)
class Confidence:
    level: float

    @classmethod
    def of(cls, clause: Clause[float | None] | None) -> Confidence:
        if clause is None or clause.value is None:
            return cls(0.95)
        if not _LEVELS[0] <= clause.value <= _LEVELS[1]:
            message = f"CONFIDENCE is a share from {_LEVELS[0]} to {_LEVELS[1]}"
            raise BertqlError(message, "For a 95% interval, write CONFIDENCE 0.95.", clause.span)
        return cls(clause.value)

    def __str__(self) -> str:
        return f"{100 * self.level:.4g}%"

    @property
    def resamples(self) -> int:
        return max(RESAMPLES, round(_IN_THE_TAILS / (1 - self.level)))


@dataclass(frozen=True)
class _Row:
    number: int
    sample: Sample
    seed: int


@dataclass
class _Rivals:
    """Rows that differ only in the VERSUS column. They wait for their baseline."""

    baseline: Sample | None = None
    waiting: list[_Row] = field(default_factory=list)


class Uncertainty:
    """It keeps a cell's items only while a comparison still needs them."""

    def __init__(
        self, confidence: Clause[float | None] | None, baseline: Baseline | None, unit: Clause[str] | None, span: Span
    ) -> None:
        self.confidence, self.baseline, self.unit, self.span = Confidence.of(confidence), baseline, unit, span
        self.has_intervals = confidence is not None
        self._rows = 0
        self._grouped_by: str | None = None
        self._intervals: dict[int, Sequence[float]] = {}
        self._comparisons: dict[int, Sequence[float]] = {}
        self._cells_left: Counter[Hashable] = Counter()
        self._rivals: dict[Hashable, dict[Hashable, _Rivals]] = {}
        self._too_few: dict[str, list[BertqlError]] = {}
        self._units: dict[str, set[int]] = {}
        self._notes: dict[str, None] = {}

    def check(self, score: Score) -> None:
        """Refuse what no cell could have enough units for."""
        if not (whole := ChosenUnits.of(score.strata, self.unit)).are_enough:
            alone = (ChosenUnits.of([stratum], self.unit) for stratum in score.strata)
            if not any(units.are_enough for units in alone):
                raise whole.too_few(self.span)

    def expect(self, cells: Sequence[Coordinates]) -> None:
        self._cells_left.update(map(self._others, cells))

    def describe(self, score: Score) -> Iterator[Line]:
        draws = f"up to {self.confidence.resamples:,} draws of {ChosenUnits.of(score.strata, self.unit).description}"
        yield Line("resample", f"{self.confidence} intervals of {score.schema.headline}, from {draws}; no new search")
        if self.baseline:
            yield Line(
                "versus",
                f"each row against that of the baseline {self.baseline.column}, on the items that both have; "
                "p-values are Holm-corrected",
            )

    def add(
        self,
        summary: pa.Table,
        samples: Sequence[Sample],
        score: Score,
        cell: Coordinates,
        seed: int,
        is_baseline: bool,
    ) -> None:
        self._grouped_by = score.grouped_by
        rows = [_Row(self._rows + place, sample, seed) for place, sample in enumerate(samples)]
        self._rows += len(summary)
        for row in rows if self.has_intervals else ():
            if resamples := self._resampled(row.sample, seed, _AN_INTERVAL):
                self._intervals[row.number] = low, high = resamples.interval(self.confidence.level)
                self._notes |= {NO_WIDTH: None} if low == high else {}
        if self.baseline is None:
            return
        names = [name for name in score.schema.keys if name in summary.column_names]
        keys = [dict(zip(names, key, strict=True)) for key in rows_of(summary.select(names))] if names else [{}]
        place = self._others(cell)
        for row, key in zip(rows, keys, strict=True):
            rivals = self._rivals.setdefault(place, {}).setdefault(self._others(key), _Rivals())
            if is_baseline or key.get(self.baseline.column) == self.baseline.clause.value:
                rivals.baseline = row.sample
            else:
                rivals.waiting.append(row)
            while rivals.baseline is not None and rivals.waiting:
                self._compare(rivals.waiting.pop(), rivals.baseline)
        self._cells_left[place] -= 1
        if not self._cells_left[place] and any(rivals.waiting for rivals in self._rivals.pop(place, {}).values()):
            self._notes[NO_COUNTERPART] = None

    def added_to(self, table: pa.Table, schema: ResultSchema) -> tuple[pa.Table, ResultSchema]:
        """The new columns follow the headline."""
        columns: dict[str, np.ndarray] = {}
        if self.has_intervals:
            columns |= self._columns(INTERVAL, self._intervals, _AN_INTERVAL)
        if self.baseline:
            columns |= self._columns(COMPARISON, self._comparisons, _A_COMPARISON)
            columns["p_value"] = holm(columns["p_value"])
        start = table.column_names.index(schema.headline) + 1
        for place, (name, values) in enumerate(columns.items(), start):
            if name in table.column_names:
                raise BertqlError(f"the result already has a column {name}", "Group by another column.", self.span)
            table = table.add_column(place, name, pa.array(values, from_pandas=True))
        return table, replace(schema, measures=(*schema.measures, *columns), unit=self._unit(schema))

    def notes(self, schema: ResultSchema) -> Iterator[str]:
        if self._units:
            counts = (f"{_span_of(counts)} {plural}" for plural, counts in self._units.items())
            subject = schema.headline if self.has_intervals else f"the differences in {schema.headline}"
            yield f"the {self.confidence} intervals are of {subject}, and resample {listed(counts, 'or')}"
        yield from notes_on_correction(len(self._comparisons))
        for what, errors in self._too_few.items():
            yield f"too few units for {what} in {counted(len(errors), 'row')}: {errors[0].message}"
        yield from self._notes

    def _unit(self, schema: ResultSchema) -> str | None:
        return self.unit.value if self.unit else schema.unit

    def _others(self, coordinates: Mapping[str, Hashable]) -> Hashable:
        column = self.baseline and self.baseline.column
        return tuple(value for name, value in coordinates.items() if name != column)

    def _compare(self, row: _Row, baseline: Sample) -> None:
        both = paired(row.sample, baseline)
        if not all(len(stratum.positions) for stratum in both.strata):
            hint = "VERSUS pairs the items that both have. To compare other items, read the intervals of CONFIDENCE."
            error = BertqlError("a row and its baseline have no item in common", hint, self.span)
            self._too_few.setdefault(_A_COMPARISON, []).append(error)
        elif resamples := self._resampled(both, row.seed, _A_COMPARISON):
            self._comparisons[row.number] = resamples.estimate, *resamples.test(self.confidence.level)
            if len(both) < max(len(row.sample), len(baseline)):
                self._notes[ONLY_COMMON_ITEMS] = None

    def _resampled(self, sample: Sample, seed: int, what: str) -> Resamples | None:
        chosen = ChosenUnits.of(sample.strata, self.unit)
        if not chosen.are_enough:
            self._too_few.setdefault(what, []).append(chosen.too_few(self.span, what, self._grouped_by))
            return None
        count = self.confidence.resamples * (FEWEST_RESAMPLES if sample.is_costly else RESAMPLES) // RESAMPLES
        resamples = resample(sample.statistic, chosen.units, seed, count, for_test=what == _A_COMPARISON)
        if not resamples.is_defined:
            self._notes["a row whose score is undefined in many resamples has no interval"] = None
            return None
        self._units.setdefault(chosen.plural, set()).add(chosen.units.count)
        self._notes |= {FEW_DOCUMENTS: None} if chosen.has_few_documents else {}
        return resamples

    def _columns(self, names: Sequence[str], rows: Mapping[int, Sequence[float]], what: str) -> dict[str, np.ndarray]:
        if not rows and what in self._too_few:
            raise self._too_few[what][0]
        columns = np.full((len(names), self._rows), np.nan)
        for number, values in rows.items():
            columns[:, number] = values
        return dict(zip(names, columns, strict=True))


def notes_on_correction(comparisons: int) -> Iterator[str]:
    if comparisons > 1:
        yield f"p_value is Holm-corrected for {comparisons:,} comparisons, and the intervals are not"


def _span_of(counts: set[int]) -> str:
    return f"{min(counts):,}" + f" to {max(counts):,}" * (len(counts) > 1)
