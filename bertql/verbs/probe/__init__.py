"""PROBE: a linear classifier from a token's vector to a neighbouring token, or to a label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.progress import Advance
from bertql.engine.analysis import Analysis, Items, Task, stacked
from bertql.engine.kinds import TOKENS
from bertql.engine.layers import Layer
from bertql.engine.models import require_unchanged
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.sets import Leaf
from bertql.engine.space import Space
from bertql.engine.steps import Step
from bertql.engine.sweep import SweepQuery
from bertql.engine.units import ChosenUnits
from bertql.kernels.statistics import mean_of
from bertql.language.statements import Help
from bertql.language.syntax import (
    Clause,
    Flag,
    Layers,
    Names,
    Operand,
    Ranges,
    SqlText,
    at_least_one,
    distinct_values,
    value_of,
)
from bertql.render.figures.chart import Chart
from bertql.render.figures.grouping import MAX_LINE_STYLES
from bertql.render.schema import ResultSchema
from bertql.store.finished import FinishedProbes, ProbeResult
from bertql.verbs.probe.data import ProbeData, Wanted
from bertql.verbs.probe.fold import Fold
from bertql.verbs.probe.predictions import PREDICTIONS, confusion_matrix, prediction_rows
from bertql.verbs.probe.scores import pooled, stretched

if TYPE_CHECKING:
    from bertql.verbs.probe.training import LayerTrainer, PieceClasses

METHOD_VERSION = 3  # raise it when scores change, so that saved ones are not used
EPOCHS = {"fast": 30, "identity": 30, "xavier": 10, "softmax": 10}  # for fast, the most
MAX_EPOCHS = 1000
_FROM_OUTPUT_MATRIX = {"identity", "softmax"}
_EPOCH_WORK = 3  # an experiment's epoch, where a whole fast probe counts 1
_MEASURES = ("accuracy", "loss", "train_accuracy", "train_loss", "control")
_LAST_EPOCH = """
    SELECT * EXCLUDE (epoch, _place) FROM items QUALIFY epoch = max(epoch) OVER (PARTITION BY _place) ORDER BY _place"""
_SUMMARY = ResultSchema(
    keys=("token_offset", "solver"), measures=_MEASURES, higher_is_better=("accuracy",), headline="accuracy", unit="doc"
)


@dataclass(frozen=True)
class Probe(SweepQuery):
    members: Operand
    offset: Clause[Ranges] | None = None
    for_label: Clause[str | SqlText] | None = None
    solver: Clause[Names] | None = None
    epochs: Clause[int] | None = None
    holdout: Clause[float] | None = None
    folds: Clause[int] | None = None
    held_by: Clause[str] | None = None
    test: Clause[Operand] | None = None
    predictions: Flag | None = None

    help = Help(
        "how well a linear classifier reads a neighbouring token, or a label, from a vector.",
        "PROBE collection OFFSET -10..10 | FOR column | FOR (SQL)\n"
        "  [SOLVER fast, identity, xavier, softmax] [EPOCHS n]\n"
        "  [HOLDOUT 0.25 [BY column] | FOLDS n [BY column] | TEST collection]\n"
        "  [PREDICTIONS]",
        "PROBE en OFFSET -1..1 LAYER 0, 6 PLOT;",
    )

    @property
    def rows_clause(self) -> Flag | None:
        return self.predictions or self.detail

    def prepare(self, scope: Scope) -> Step:
        if self.held_by and not self.unit and (self.confidence or self.versus):
            return replace(self, unit=self.held_by).prepare(scope)
        return super().prepare(scope)

    def bind(self, scope: Scope) -> Analysis:
        if self.predictions and self.detail:
            message = "DETAIL gives a row for each epoch, and PREDICTIONS one for each test item"
            raise BertqlError(message, "Keep one.", self.predictions.span)
        return Probing(self, scope)


class Probing(Analysis):
    axes = ("model", "layer")
    charts_detail = True
    schema = ResultSchema(keys=("token_offset", "solver", "epoch"), measures=_MEASURES)

    def __init__(self, query: Probe, scope: Scope) -> None:
        self.query, self.scope = query, scope
        self.wanted: Wanted = "predictions" if query.predictions else "epochs" if query.detail else "summary"
        self.data = ProbeData(query, scope)
        if query.predictions:
            self.schema = PREDICTIONS
        else:
            self.score = Score(_LAST_EPOCH, _SUMMARY, [Stratum.of(self.data.test)])
            self._require_held_units(self.score.strata[0])
        self.sets = [self.data.members] if query.folds else [self.data.folds[0].train, self.data.test]
        self.notes = self.data.notes
        self.has_control = bool(query.for_label) and self.data.members.kind is TOKENS and not query.predictions
        self.solvers = distinct_values(query.solver) or ["fast"]
        self.epochs = {name: at_least_one(query.epochs, EPOCHS[name]) for name in self.solvers}
        if query.epochs and query.epochs.value > MAX_EPOCHS:
            raise BertqlError(f"the limit is {MAX_EPOCHS:,} epochs", "Lower EPOCHS.", query.epochs.span)
        options = self.data.members.collection.options
        self.labels_are_pieces = (options["split"], options["case"]) == ("pieces", "keep") and not query.for_label
        if query.solver and (named := _FROM_OUTPUT_MATRIX.intersection(self.solvers)) and not self.labels_are_pieces:
            raise BertqlError(
                f"SOLVER {min(named)} predicts the model's own word pieces, and these labels are not pieces",
                "Use SOLVER fast or xavier, or probe an OFFSET in a collection built with SPLIT pieces CASE keep.",
                query.solver.span,
            )
        self.probes = list(product(self.data.offsets, self.solvers))
        self.combinations = len(self.probes)
        self._finished = FinishedProbes(scope.session.store, self.data.members.table_name)
        self._solvers_to_train: set[str] = set()

    def task(self, space: Space) -> Task:
        folds, kind = self.data.folds, self.data.members.kind.name
        left = [probe[1] for fold, probe in product(folds, self.probes) if not self._saved(fold, space, *probe)]
        self._solvers_to_train.update(left)
        taught, tested = round(fmean(len(fold.train) for fold in folds)), sum(len(fold.test) for fold in folds)
        sizes = f"on {'about ' * (len(folds) > 1)}{taught:,} {kind}, and to test on {tested:,}"
        sizes += f" in {len(folds)} folds" * (len(folds) > 1)
        sizes += f", with each value of {by.value} on one side" if (by := self.query.held_by) else ""
        total = len(folds) * len(self.probes)
        work = f"{len(left):,} of {total:,} probes to train {sizes}" if left else "its scores are saved"
        return Task(f"layer {space.layer.label}: {work}", partial(self._items, space), sum(map(self._work, left)))

    def layers(
        self, clause: Clause[Layers] | None, inputs: Sequence[Leaf], any_width: bool, scope: Scope
    ) -> list[Layer]:
        """PREDICTIONS has no summary, but it too runs on every layer."""
        every = Clause[Layers]("layer", "all", span=self.query.span)
        return super().layers(clause or every, inputs, any_width, scope)

    def load(self) -> None:
        if self._solvers_to_train - {"fast"}:
            _ = self._piece_classes

    def _require_held_units(self, stratum: Stratum) -> None:
        """Where the whole set has enough units for an interval, and only its held-out part lacks them."""
        query = self.query
        if not (clause := query.confidence or query.versus) or query.folds or query.test:
            return
        held = ChosenUnits.of([stratum], query.unit)
        if not held.are_enough and ChosenUnits.of([Stratum.of(self.data.members)], query.unit).are_enough:
            hint = "Test every row with FOLDS 5 in place of HOLDOUT, or hold out a larger share."
            raise BertqlError(f"{held.too_few(clause.span).message} in the held-out part", hint, clause.span)

    def _items(self, space: Space, advance: Advance) -> Items:
        by_fold = [list(self._results(fold, space, advance)) for fold in self.data.folds]
        results = list(enumerate(zip(*by_fold, strict=True)))
        tables = [self._rows(place, own) for place, own in results]
        return Items(stacked(tables), lambda: [self._sample(place, own) for place, own in results])

    def _results(self, fold: Fold, space: Space, advance: Advance) -> Iterator[ProbeResult]:
        trainer = None
        for offset, solver in self.probes:
            if not (result := self._saved(fold, space, offset, solver)):
                trainer = trainer or self._trainer(fold, space)
                result = self._train(trainer, offset, solver, advance)
                self._finished.put(self._key(fold, space, offset, solver, self.wanted), result)
            yield result

    def _rows(self, place: int, results: Sequence[ProbeResult]) -> pa.Table:
        offset, solver = self.probes[place]
        if self.wanted == "predictions":
            positions, tested = self._tested(offset, results)
            rows = prediction_rows(self.data.test.subset(positions), tested, self.query)
        else:
            scores = pooled([result.scores for result in results])
            rows = pa.Table.from_pylist([score | {"_place": place} for score in scores])
        rows = rows.add_column(0, "solver", pa.repeat(solver, len(rows)))
        return rows.add_column(0, "token_offset", pa.repeat(offset, len(rows)))

    def _sample(self, place: int, results: Sequence[ProbeResult]) -> Sample:
        positions, tested = self._tested(self.probes[place][0], results)
        return Sample([Stratum.of(self.data.test, positions)], mean_of(tested["hit"].to_numpy()))

    def _tested(self, offset: int, results: Sequence[ProbeResult]) -> tuple[np.ndarray, pa.Table]:
        """The tested rows of all folds in corpus order: their positions in the test set, and what became of them."""
        ids, tables = [], []
        for number, (fold, result) in enumerate(zip(self.data.folds, results, strict=True), 1):
            labels = fold.labels(offset)
            ids.append(fold.test.ids_at(labels.tested))
            asked = fold.values.take(labels.asked[labels.tested])
            tables.append(
                result.tested.append_column("label", asked).append_column("fold", pa.repeat(number, len(asked)))
            )
        positions = self.data.test.positions_of(np.concatenate(ids))
        order = np.argsort(positions)
        return positions[order], stacked(tables).take(order)

    def chart(self, table: pa.Table) -> Chart:
        if self.wanted == "predictions":
            return confusion_matrix(table)
        if self.wanted == "epochs" and len(self.probes) > MAX_LINE_STYLES:  # colours must then tell the offsets apart
            return Chart(table, "line", "epoch", ("loss",), ("token_offset", "solver"))
        if self.wanted == "epochs":
            return Chart(table, "line", "epoch", ("loss", "train_loss"), ("solver", "token_offset"), y_label="loss")
        if len(self.data.offsets) > 1:
            return Chart(table, "line", "token_offset", ("accuracy",), ("layer", "solver"))
        ys = ("accuracy", "control", "majority") if self.has_control else ("accuracy", "majority")
        return Chart(table, "line", "layer", ys, ("solver",), y_label="accuracy")

    def _train(self, trainer: LayerTrainer, offset: int, solver: str, advance: Advance) -> ProbeResult:
        labels, epochs = trainer.fold.labels(offset), self.epochs[solver]

        def on_epoch() -> None:
            advance(0 if solver == "fast" else _EPOCH_WORK)

        sizes = {"n_train": labels.n_train, "n_test": labels.n_test}
        baselines = {"majority": labels.majority, "unseen": 1 - labels.seen}
        result = trainer.scores(labels, solver, epochs, self.wanted, on_epoch)
        scores = [sizes | row | baselines for row in result.scores]
        if self.has_control:
            controls = trainer.scores(trainer.fold.control_labels(), solver, epochs, self.wanted, on_epoch).scores
            aligned = stretched(controls, len(scores))
            scores = [row | {"control": control["accuracy"]} for row, control in zip(scores, aligned, strict=True)]
        advance(self._work(solver) if solver == "fast" else 0)
        return replace(result, scores=scores)

    def _work(self, solver: str) -> int:
        return (1 if solver == "fast" else _EPOCH_WORK * self.epochs[solver]) * (1 + self.has_control)

    def _saved(self, fold: Fold, space: Space, offset: int, solver: str) -> ProbeResult | None:
        """Scores for every epoch serve a summary too."""
        kinds: list[Wanted] = ["summary", "epochs"] if self.wanted == "summary" else [self.wanted]
        keys = (self._key(fold, space, offset, solver, wanted) for wanted in kinds)
        return next(filter(None, map(self._finished.get, keys)), None)

    def _key(self, fold: Fold, space: Space, offset: int, solver: str, wanted: Wanted) -> tuple[Any, ...]:
        split = fold.train.identity, fold.test.identity, value_of(self.query.held_by, "").lower()
        task = fold.label_digest, self.has_control, offset, space.layer.members
        return METHOD_VERSION, *split, *task, solver, self.epochs[solver], fold.seed, wanted

    def _trainer(self, fold: Fold, space: Space) -> LayerTrainer:
        from bertql.encoder.devices import choose_device
        from bertql.verbs.probe.training import LayerTrainer

        return LayerTrainer(fold, space, choose_device(self.scope.session.device), self._piece_classes)

    @cached_property
    def _piece_classes(self) -> PieceClasses | None:
        model = self.data.members.model
        if not (self.query.solver and model and self.labels_are_pieces) or self.solvers == ["fast"]:
            return None
        from bertql.encoder.loading import load_output_matrix, load_tokenizer
        from bertql.verbs.probe.training import PieceClasses

        with pointing_at(self.query.solver.span):
            require_unchanged(model)
            output = load_output_matrix(model) if _FROM_OUTPUT_MATRIX.intersection(self.solvers) else None
        return PieceClasses.of(self.data.values, load_tokenizer(model).get_vocab(), output)
