"""PROBE: a linear classifier from a token's vector to a neighbouring token, or to a label."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from bertql.analyses.base import Analysis
from bertql.analyses.probe_data import ProbeData
from bertql.common.errors import BertqlError, pointing_at
from bertql.common.progress import Advance
from bertql.engine.operands import at_least_one
from bertql.engine.scope import Scope
from bertql.engine.session import require_unchanged
from bertql.engine.space import Space
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart
from bertql.render.figures.grouping import MAX_LINE_STYLES
from bertql.store.finished import FinishedProbes

if TYPE_CHECKING:
    from bertql.analyses.probe_training import LayerTrainer, Vocabulary

METHOD_VERSION = 1  # raise it when scores change, so that saved ones are not used
EPOCHS = {"fast": 30, "identity": 30, "xavier": 10, "softmax": 10}  # for fast, the most
MAX_EPOCHS = 1000
_FROM_OUTPUT_MATRIX = {"identity", "softmax"}
_EPOCH_WORK = 3  # an experiment's epoch, where a whole fast probe counts 1


class Probe(Analysis):
    sweeps = ("model", "layer")
    summary = """
        SELECT * EXCLUDE (epoch, _place) FROM items
        QUALIFY epoch = max(epoch) OVER (PARTITION BY _place) ORDER BY _place"""
    score = "accuracy"
    groups = ("token_offset", "solver")

    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        self.data = ProbeData(command, scope)
        self.sets = [self.data.train, self.data.test]
        self.notes = self.data.notes
        self.has_control = "for_label" in command.clauses
        self.solvers = list(dict.fromkeys(name.value for name in command.arguments("solver"))) or ["fast"]
        self.epochs = {name: at_least_one(command.clauses.get("epochs"), EPOCHS[name]) for name in self.solvers}
        if max(self.epochs.values()) > MAX_EPOCHS:
            raise BertqlError(f"the limit is {MAX_EPOCHS:,} epochs", "Lower EPOCHS.", command.clauses["epochs"].span)
        options = self.data.train.home.options
        self.labels_are_pieces = (options["split"], options["case"]) == ("pieces", "keep") and not self.has_control
        if (named := _FROM_OUTPUT_MATRIX.intersection(self.solvers)) and not self.labels_are_pieces:
            raise BertqlError(
                f"SOLVER {min(named)} predicts the model's own word pieces, and these labels are not pieces",
                "Use SOLVER fast or xavier, or probe an OFFSET in a collection built with SPLIT pieces CASE keep.",
                command.clauses["solver"].span,
            )
        self.probes = list(product(self.data.offsets, self.solvers))
        self.combinations = len(self.probes)
        self._finished = FinishedProbes(scope.session.store, self.data.train.table_name)

    def load(self) -> None:
        if any(solver != "fast" for _, solver in self._unfinished(self.spaces)):
            _ = self._vocabulary

    def items(self, space: Space) -> pa.Table:
        return self.worked_items(space, lambda _amount: None)

    def work(self, space: Space) -> int:
        return sum(self._work(solver) for _, solver in self._unfinished([space]))

    def worked_items(self, space: Space, advance: Advance) -> pa.Table:
        trainer, rows = None, []
        for place, (offset, solver) in enumerate(self.probes):
            if not (scores := self._saved(space, offset, solver)):
                trainer = trainer or self._trainer(space)
                scores = self._train(trainer, offset, solver, advance)
                self._finished.put(self._key(space, offset, solver, self.detail), scores)
            rows += [{"token_offset": offset, "solver": solver, **score, "_place": place} for score in scores]
        return pa.Table.from_pylist(rows)

    def describe(self, space: Space) -> str:
        left = len(self._unfinished([space]))
        sizes = f"on {len(self.data.train):,} tokens, and to test on {len(self.data.test):,}"
        work = f"{left:,} of {len(self.probes):,} probes to train {sizes}" if left else "its scores are saved"
        return f"layer {space.layer.label}: {work}"

    @property
    def charts_detail(self) -> bool:
        return self.detail

    def chart(self, table: pa.Table) -> Chart:
        if self.detail and len(self.probes) > MAX_LINE_STYLES:  # colours must then tell the offsets apart
            return Chart(table, "line", "epoch", ("loss",), ("token_offset", "solver"))
        if self.detail:
            return Chart(table, "line", "epoch", ("loss", "train_loss"), ("solver", "token_offset"), y_label="loss")
        if len(self.data.offsets) > 1:
            return Chart(table, "line", "token_offset", ("accuracy",), ("layer", "solver"))
        ys = ("accuracy", "control", "majority") if self.has_control else ("accuracy", "majority")
        return Chart(table, "line", "layer", ys, ("solver",), y_label="accuracy")

    def _train(self, trainer: LayerTrainer, offset: int, solver: str, advance: Advance) -> list[dict[str, Any]]:
        labels, epochs = self.data.labels(offset), self.epochs[solver]

        def on_epoch() -> None:
            advance(0 if solver == "fast" else _EPOCH_WORK)

        sizes = {"n_train": labels.n_train, "n_test": labels.n_test}
        baselines = {"majority": labels.majority, "unseen": 1 - labels.seen}
        scores = [sizes | row | baselines for row in trainer.scores(labels, solver, epochs, self.detail, on_epoch)]
        if self.has_control:
            controls = trainer.scores(self.data.control_labels(), solver, epochs, self.detail, on_epoch)
            # The default solver may stop the two tasks at different epochs. The last row has the end of both.
            aligned = [*(controls + controls[-1:] * len(scores))[: len(scores) - 1], controls[-1]]
            scores = [row | {"control": control["accuracy"]} for row, control in zip(scores, aligned, strict=True)]
        advance(self._work(solver) if solver == "fast" else 0)
        return scores

    def _work(self, solver: str) -> int:
        return (1 if solver == "fast" else _EPOCH_WORK * self.epochs[solver]) * (1 + self.has_control)

    def _unfinished(self, spaces: Sequence[Space]) -> list[tuple[int, str]]:
        return [probe for space in spaces for probe in self.probes if not self._saved(space, *probe)]

    def _saved(self, space: Space, offset: int, solver: str) -> list[dict[str, Any]] | None:
        """Scores for every epoch serve a summary too."""
        keys = (self._key(space, offset, solver, every_epoch) for every_epoch in {True, self.detail})
        return next(filter(None, map(self._finished.get, keys)), None)

    def _key(self, space: Space, offset: int, solver: str, every_epoch: bool) -> tuple[Any, ...]:
        data = self.data
        task = (data.train.identity, data.test.identity, data.column, self.has_control, offset, space.layer.members)
        return METHOD_VERSION, *task, solver, self.epochs[solver], data.seed, every_epoch

    def _trainer(self, space: Space) -> LayerTrainer:
        from bertql.analyses.probe_training import LayerTrainer
        from bertql.encoder.devices import choose_device

        return LayerTrainer(self.data, space, choose_device(self.scope.session.device), self._vocabulary)

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        if self.solvers == ["fast"] or not self.labels_are_pieces:
            return None
        from bertql.analyses.probe_training import Vocabulary
        from bertql.encoder.loading import load_output_matrix, load_tokenizer

        model = self.data.train.model
        with pointing_at(self.command.clauses["solver"].span):
            require_unchanged(model)
            output = load_output_matrix(model) if _FROM_OUTPUT_MATRIX.intersection(self.solvers) else None
        return Vocabulary.of(self.data.values, load_tokenizer(model).get_vocab(), output)
