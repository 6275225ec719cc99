"""COMPARE a, b: how far apart two sets are, or how alike two models or layers arrange the same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.common.text import counted, listed
from bertql.engine.analysis import Analysis, Items, Task, stacked, unfitted
from bertql.engine.comparable import common_layers, require_one_model, require_one_width
from bertql.engine.kinds import OCCURRENCE
from bertql.engine.labels import result_name
from bertql.engine.layers import Layer, describe_layers
from bertql.engine.operands import bind, bind_beside
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.sets import Leaf
from bertql.engine.shifts import Shift
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.kernels.sampling import lowest
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Layers, Names, Operand, at_least_one, distinct_values
from bertql.render.figures.chart import Chart, Kind
from bertql.render.figures.factors import MAX_CATEGORIES
from bertql.render.schema import ResultSchema
from bertql.verbs.compare.measures import (
    NEIGHBOURS,
    Cka,
    Distances,
    Measure,
    Overlap,
    PairedMeasure,
    Rows,
    Rsa,
    Spaces,
    linearised,
)
from bertql.verbs.compare.rows import Groups, pair_rows, twins_of

RSA_ROWS = 1000
# Both take time with the square of the rows, and rsa memory too.
MOST_RSA_ROWS, MOST_OVERLAP_ROWS = 5000, 200_000
_PAIRED = {measure.name: measure for measure in (Cka, Rsa, Overlap)}
_METHODS = {
    "apd": "apd from the means of {:,} and {:,} unit vectors",
    "prt": "prt from the means of {:,} and {:,} vectors",
    "cka": "linear CKA of {:,} paired rows",
    "rsa": "rsa of the cosines among {:,} paired rows",
    "overlap": f"the {NEIGHBOURS} nearest neighbours among {{:,}} paired rows",
}
_OWN_COLUMNS = {"layer_b", "measure", "n_a", "n_b", "value", "overlap", "low", "high", "p_value"}
_OWN_COLUMNS |= {"difference", "difference_low", "difference_high"}
_MOST_LINES = 6


@dataclass(frozen=True)
class Compare(SweepQuery):
    a: Operand
    b: Operand
    by: Clause[str] | None = None
    measures: Clause[Names] | None = None
    sample: Clause[int] | None = None
    against: Clause[Layers] | None = None

    help = Help(
        "how far apart two sets are, or how alike two models or layers arrange the same rows.",
        "COMPARE a, b [BY column] [USING apd, prt]\nCOMPARE a, b USING cka, rsa, overlap [SAMPLE n] [AGAINST LAYER …]",
        "COMPARE en, en USING cka AGAINST LAYER ALL PLOT;",
    )

    def bind(self, scope: Scope) -> Analysis:
        return Comparison(self, scope)


class Comparison(Analysis):
    def __init__(self, query: Compare, scope: Scope) -> None:
        self.query, self.seed = query, scope.seed
        self.a = bind(query.a, scope)
        self.b = bind_beside(query.b, self.a, scope)
        self.sets = [self.a, self.b]
        self.names = distinct_values(query.measures) or ["apd"]
        if query.sample and "rsa" not in self.names:
            hint = f"For the other measures, put SAMPLE {query.sample.value} inside a set's parentheses."
            raise BertqlError("this SAMPLE is for rsa", hint, query.sample.span)
        self.rsa_rows = at_least_one(query.sample, RSA_ROWS)
        self.lists_rows = bool(query.detail) and "overlap" in self.names
        if query.detail and self.names != ["overlap"]:
            self.notes += ("DETAIL lists single rows only for overlap",)
        if self.lists_rows:
            self.names = ["overlap"]
        self.shares_one_space = not _PAIRED.keys() >= set(self.names)
        self.groups = Groups.of(self.a, self.b, query.by, scope)
        self.twins = np.full(len(self.a), -1)
        if "apd" in self.names:
            self._leave_out_self_pairs()
        self.notes += self.groups.notes
        self.pairing = pair_rows(self.a, self.b, scope) if _PAIRED.keys() & self.names else None
        if self.pairing:
            self.notes += self.pairing.notes
            if (paired := len(self.pairing.in_a)) < max(len(self.a), len(self.b)):
                sizes = f"{len(self.a):,} and {len(self.b):,}"
                self.notes += (f"of the sets' {sizes} rows, {paired:,} pair by {self.pairing.by}",)
        self.layers_b = common_layers(self.b.leaves, query.against, True) if query.against else []
        self.combinations = len(self.layers_b) or 1
        self.column = result_name(query.by.value, _OWN_COLUMNS) if query.by else None
        self.keys = (*["layer_b"] * bool(query.against), *filter(None, [self.column]))
        summary = ResultSchema(
            keys=(*self.keys, "measure"), measures=("value",), headline="value", unit=self.a.kind.unit
        )
        self.schema = summary
        sql = "SELECT * FROM items"
        if self.lists_rows:
            keys = tuple(dict.fromkeys((*self.keys, "word", "context_id", "position")))
            self.schema = ResultSchema(keys=keys, measures=("overlap",), occurrence=OCCURRENCE)
            sql = "SELECT unnest(any_value(_summary)) FROM items GROUP BY _row ORDER BY _row"
        strata = [Stratum.of(members) for members in self.sets[: 1 + self.shares_one_space]]
        self.score = Score(sql, summary, strata, self.column)
        self._measures: dict[Shift, dict[str, Measure]] = {}

    def layers(
        self, clause: Clause[Layers] | None, inputs: Sequence[Leaf], any_width: bool, scope: Scope
    ) -> list[Layer]:
        if not self.query.against:
            return super().layers(clause, inputs, any_width, scope)
        if self.shares_one_space:
            require_one_model(inputs, scope)
            require_one_width(inputs)
        return common_layers(self.a.leaves, clause, every_by_default=True)

    def tasks(self, spaces: Sequence[Space]) -> list[Task]:
        for shift in dict.fromkeys(space.shift for space in spaces):
            if self.query.against and shift.fit and shift.depends_on_anchor:
                message = f"SHIFT {shift.label.partition('(')[0]} joins two sets at one layer, and AGAINST gives two"
                raise BertqlError(message, "Use center, zscore or abtt(n).", self.query.against.span)
            planned = [pair for space in spaces if space.shift is shift for pair in self._spaces(space)]
            self._measures[shift] = dict(self._bind_measures(planned))
        return super().tasks(spaces)

    def task(self, space: Space) -> Task:
        measures = self._measures[space.shift]

        def compute(_advance: Advance) -> Items:
            tables, values = [], []
            for spaces in self._spaces(space):
                by_name = {name: own for one in set(measures.values()) for name, own in one.values(spaces).items()}
                values.append(np.column_stack([by_name[name] for name in self.names]))
                tables.append(self._summary(measures, spaces, values[-1]))
            summary = stacked(tables)
            notes = tuple(self._notes_on_nulls(measures, np.array(values)))
            table = self._listed_rows(space, summary) if self.lists_rows else summary
            return Items(table, lambda: list(self._samples(space, values)), notes)

        methods = (_METHODS[name].format(*measures[name].sizes.sum(axis=0)) for name in self.names)
        groups = f", in {counted(len(self.groups), 'group')}" * bool(self.column)
        layers = describe_layers([member for layer in self.layers_b for member in layer.members])
        against = f", against layer {layers}" * bool(self.layers_b)
        work = self.combinations * len({*self.names} - {"cka"})
        if "cka" in measures and measures["cka"].planned[0][0] == space:  # the first cell computes it for all
            work += len(measures["cka"].planned)
        return Task(f"{listed(methods)}{groups}{against}", compute, work)

    def chart(self, table: pa.Table) -> Chart:
        groups, panels = self.keys[-1:] if self.column else (), ("measure",) * (len(self.names) > 1)
        label = self.names[0] if len(self.names) == 1 else None
        if self.query.against:
            return Chart(table, "heatmap", "layer_b", ("value",), ("layer",), y_label=label, panels=(*panels, *groups))
        if not groups:
            return Chart(table, "line", "layer", ("value",), ("measure", "shift"), y_label=label)
        if len(self.groups) > MAX_CATEGORIES:
            return Chart(table, "violin", "layer", ("value",), y_label=label, panels=panels)
        if len(table["layer"].unique()) == 1:
            ranked = table.sort_by([("value", "descending")])
            return Chart(ranked, "bar", groups[0], ("value",), y_label=label, panels=panels)
        kind: Kind = "line" if len(self.groups) <= _MOST_LINES else "heatmap"
        return Chart(table, kind, "layer", ("value",), groups, y_label=label, panels=panels)

    def _leave_out_self_pairs(self) -> None:
        """A row's distance from itself would draw apd towards 0, and the more so the smaller its group."""
        twins = twins_of(self.a, self.b)
        alone = self.groups.only_self_pairs(twins)
        if alone.all() and self.query.against:  # the question is how far each row moves between layers
            return
        if alone.all():
            what = "each group is" if self.query.by else "both sets are"
            hint = "Compare sets of several rows, such as en.tokens, en.tokens BY word, or add AGAINST LAYER."
            raise BertqlError(f"apd pairs no row with itself, and {what} one and the same row", hint, self.b.span)
        self.twins = twins
        if alone.any():
            groups = counted(int(alone.sum()), "group")
            self.groups = self.groups.without(
                alone, f"apd pairs no row with itself, which leaves out {groups} of one row"
            )

    def _spaces(self, space: Space) -> list[Spaces]:
        return [(space, replace(space, layer=layer)) for layer in self.layers_b] or [(space, space)]

    def _bind_measures(self, planned: Sequence[Spaces]) -> Iterator[tuple[str, Measure]]:
        of_a, of_b = self.groups.of_a, self.groups.of_b
        if isinstance(self.b, StoredSet):
            of_b = np.where(unfitted(self.b, np.arange(len(self.b)), planned[0][1]), of_b, -1)
        if self.shares_one_space:
            groups = list(zip(self.groups.split(of_a), self.groups.split(of_b), strict=True))
            distances = Distances(self.sets, groups, planned, self.twins)
            yield from ((name, distances) for name in self.names if name not in _PAIRED)
        if self.pairing:
            in_a, in_b = self.pairing.in_a, self.pairing.in_b
            group_a, group_b = of_a[in_a], of_b[in_b]
            places = self.groups.split(np.where(group_a == group_b, group_a, -1))
            paired = [(in_a[own], in_b[own]) for own in places]
            for name in filter(_PAIRED.__contains__, self.names):
                measure = _PAIRED[name](
                    self.sets, list(map(self._sampled, paired)) if name == "rsa" else paired, planned
                )
                self._require_size(measure)
                yield name, measure

    def _sampled(self, rows: Rows) -> Rows:
        kept = lowest(self._shuffle_keys[rows[0]], self.rsa_rows)
        return rows[0][kept], rows[1][kept]

    @cached_property
    def _shuffle_keys(self) -> np.ndarray:
        return self.a.shuffle_keys(self.seed, "sample")

    def _require_size(self, measure: PairedMeasure) -> None:
        largest, span = int(measure.sizes.max()), (self.query.measures or self.query).span
        if largest < measure.fewest_rows:
            where = "the largest group has" if self.column else "there are"
            message = f"{measure.name} needs {measure.fewest_rows} paired rows, and {where} {largest}"
            hint = "Compare larger sets or groups, raise any SAMPLE, or use apd or prt."
            raise BertqlError(message, hint, span)
        if measure.name == "rsa" and largest > MOST_RSA_ROWS:
            message = f"rsa takes at most {MOST_RSA_ROWS:,} rows, since it ranks all their pairs"
            raise BertqlError(
                message, "Lower SAMPLE, and try several draws with SEED 0..4. cka takes any number.", span
            )
        if measure.name == "overlap" and largest > MOST_OVERLAP_ROWS:
            message = f"overlap takes at most {MOST_OVERLAP_ROWS:,} rows, and there are {largest:,}"
            raise BertqlError(message, "Put SAMPLE 20000 inside the first set's parentheses.", span)

    def _summary(self, measures: dict[str, Measure], spaces: Spaces, values: np.ndarray) -> pa.Table:
        """`values` is group x measure."""
        sizes = np.stack([measures[name].sizes for name in self.names], axis=1).reshape(-1, 2)
        columns: dict[str, pa.Array] = {}
        if self.layers_b:
            label, is_text = spaces[1].layer.label, any(len(layer.members) > 1 for layer in self.layers_b)
            columns["layer_b"] = pa.repeat(str(label) if is_text else label, values.size)
        if self.column and self.groups.values is not None:
            columns[self.column] = self.groups.values.take(np.arange(values.size) // len(self.names))
        columns |= {"measure": self.names * len(values), "n_a": sizes[:, 0], "n_b": sizes[:, 1]}
        return pa.table(columns | {"value": pa.array(values.ravel(), from_pandas=True)})

    def _listed_rows(self, space: Space, summary: pa.Table) -> pa.Table:
        """Each paired row's overlap, beside the row of the summary that it counts towards."""
        overlap = self._measures[space.shift]["overlap"]
        assert isinstance(overlap, Overlap)
        scored = list(filter(overlap.can_score, range(len(self.groups))))
        cells = [(spaces, group) for spaces in self._spaces(space) for group in scored]
        positions = np.concatenate([overlap.groups[group][0] for _, group in cells])
        owners = [start + group for start in range(0, len(summary), len(self.groups)) for group in scored]
        owner = np.repeat(owners, [len(overlap.groups[group][0]) for _, group in cells])
        rows, of_owners = self.a.take(positions), summary.take(owner)
        columns = {name: of_owners[name] for name in self.keys} | self.a.names(rows)
        columns["overlap"] = np.concatenate([overlap.shares(group, spaces) for spaces, group in cells])
        return pa.table(columns | self.a.occurrences(rows) | {"_summary": of_owners.to_struct_array(), "_row": owner})

    def _notes_on_nulls(self, measures: dict[str, Measure], values: np.ndarray) -> Iterator[str]:
        """`values` is layer_b x group x measure."""
        for index, name in enumerate(self.names):
            measure = measures[name]
            fewest = measure.fewest_rows if isinstance(measure, PairedMeasure) else 1
            is_small = measure.sizes.min(axis=1) < fewest
            if is_small.any():
                groups = counted(int(is_small.sum()), "group")
                cause = f"of fewer than {fewest} rows" if fewest > 1 else "that the shift was fitted on"
                yield f"{name} is NULL for {groups} {cause}"
            if np.isnan(values[:, ~is_small, index]).any():
                causes = {"prt": "a set's mean is zero", "apd": "no two different rows are left to pair"}
                cause = causes.get(name, "a set's vectors do not vary")
                yield f"{name} is NULL where {cause}"

    def _samples(self, space: Space, values: Sequence[np.ndarray]) -> Iterator[Sample]:
        measures = self._measures[space.shift]
        for spaces, of_groups in zip(self._spaces(space), values, strict=True):
            influences = {name: own for one in set(measures.values()) for name, own in one.influences(spaces).items()}
            for (group, index), value in np.ndenumerate(of_groups):
                name = self.names[index]
                if self.lists_rows and np.isnan(value):
                    continue
                own = influences[name][group]
                strata = list(map(Stratum.of, self.sets, measures[name].groups[group], strict=True))[: len(own)]
                yield Sample(strata, linearised(name, value, own))
