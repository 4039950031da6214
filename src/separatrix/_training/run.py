"""One run of the training procedure, on a table in memory or in blocks."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from separatrix._core.types import Floats
from separatrix._runtime.cluster.blocks import Blocks
from separatrix._runtime.threads import single_threaded_blas
from separatrix._tables.blocks.partitions import ReadArguments
from separatrix._tables.blocks.sampling import is_drawn
from separatrix._tables.blocks.stream import Stream, open_stream
from separatrix._tables.examples import Examples
from separatrix._tables.names import find_column
from separatrix._tables.table import CountedMessage, Table
from separatrix._tasks.conformal import Conformal
from separatrix._tasks.evaluation import Predictions, StreamingMetrics
from separatrix._training.diagnostics import (
    tell_of_repeats,
    warn_of_shared_groups,
    warn_of_shared_rows,
)
from separatrix._training.in_blocks import InBlocks
from separatrix._training.inference import Inference, infer
from separatrix._training.predictor import AnyPredictor, Ensemble
from separatrix._training.procedure import Procedure, Result
from separatrix._training.repeats import Repeats, find_repeats
from separatrix._training.schema import Labelled, Roles, Schema, groups_of
from separatrix._training.scored_rows import ScoredRows
from separatrix._training.search import FOLDS
from separatrix._training.sources import InMemory
from separatrix._training.streaming import TestStream


class Trained(NamedTuple):
    result: Result
    rows: int
    fingerprint: str
    notes: list[str]
    conformal: Conformal
    inference: Inference | None
    repeats: Repeats | None = None


@dataclass(frozen=True)
class Run:
    """Gives the procedure its sources of rows. `table` is the whole table, or a sample of it."""

    procedure: Procedure
    table: Table
    labelled: Labelled
    schema: Schema
    roles: Roles
    holdout: float | None
    robust: bool

    def in_memory(self, test: Any) -> Trained:
        examples, scored, tested = self.labelled.examples, self.labelled, None
        if test is not None:
            scored = self._read_test(self.schema.open(test, self.schema.options))
            warn_of_shared_rows(examples, scored.examples)
            tested = InMemory(scored.examples)
        result = self.procedure.run(InMemory(examples), tested, self.holdout)
        if test is not None:
            for warning in result.predictor.members[0].preprocessor.unseen_warnings(
                scored.examples.data
            ):
                scored.table.warn(f"In the test table: {warning}")
        if isinstance(result.evaluation, Predictions):
            ScoredRows(result.evaluation, scored).remember_in(self.table)
        repeats = find_repeats(self.procedure, result, examples, tested.sample if tested else None)
        if repeats is not None:
            tell_of_repeats(repeats, examples, self.schema.task, self.table)
        inference = self._infer(result, Blocks([examples]).map(self._clustered))
        has_time = not self.procedure.clock.out_of_time()
        found = _conformal(result, scored.examples if has_time else None), inference, repeats
        return Trained(result, len(examples), examples.fingerprint(), self.table.notes, *found)

    def _clustered(self, examples: Examples) -> Examples:
        """Put the user's own groups back. For splitting, those that share a row were merged."""
        if self.roles.group is None:
            return examples
        name = find_column(self.table, self.roles.group, "--group")
        return replace(examples, groups=groups_of(self.labelled.table, name).values)

    def _infer(
        self,
        result: Result,
        blocks: Blocks[Examples],
        most_rows: int | None = None,
        totals: Floats | None = None,
    ) -> Inference | None:
        if not result.is_refitted:
            return None
        sample, clustered = self.labelled.examples, self.roles.group is not None
        totals = self.schema.task.weight_totals(sample) if totals is None else totals
        given = result.predictor, sample, blocks, most_rows, totals
        return infer(*given, clustered=clustered, robust=self.robust)

    def _read_test(self, table: Table) -> Labelled:
        found = self.schema.read_labelled(table)
        if self.roles.group is not None:
            name = find_column(self.table, self.roles.group, "--group")
            if name in found.names:
                groups = groups_of(found.table, found.names[name])
                warn_of_shared_groups(groups_of(self.labelled.table, name), groups)
                found = found._replace(examples=replace(found.examples, groups=groups.values))
            else:
                table.note(f"The rows count as independent, as there is no column {name!r}.")
        for note in table.notes:
            if note not in self.table.notes:
                self.table.note(f"In the test table: {note}")
        return found

    def in_blocks(self, stream: Stream, test: str | None) -> Trained:
        schema, sample = self.schema, self.labelled.examples
        stream.notes.extend(
            note for note in self.table.notes if not isinstance(note, CountedMessage)
        )
        # The extreme rows have served to infer the columns. Only a rare class still needs them.
        drawn = is_drawn(self.labelled.table)
        is_rare = np.bincount(sample.strata, drawn)[sample.strata] < FOLDS
        table = self.labelled.table.take(np.flatnonzero(drawn | is_rare))
        source = InBlocks(stream, table, schema, self.roles, sample)
        if test is None:
            result = self.procedure.run(source, None, self.holdout)
        else:
            with open_stream(test, ReadArguments(schema.options, *schema.hints())) as tested:
                result = self.procedure.run(source, TestStream(tested, schema), None)
            stream.notes.extend(f"In the test table: {note}" for note in tested.notes)
        if not result.is_refitted:
            result = replace(result, predictor=_on_unknown_rows(result.predictor))
        stream.notes.append(f"The model was chosen on a sample of {table.frame.height:,} rows.")
        size = source.size
        inference = self._infer(result, source.blocks, stream.max_block_rows, size.totals)
        found = _conformal(result, None), inference
        return Trained(result, size.rows, size.fingerprint, stream.notes, *found)


def _conformal(result: Result, examples: Examples | None) -> Conformal:
    """`examples` are those that the evaluation's rows index. Without them, no column is used."""
    held_out = result.reweighted or result.evaluation
    if isinstance(held_out, StreamingMetrics):
        held_out = held_out.sample
    if not isinstance(held_out, Predictions):
        return Conformal.of_no_rows()
    columns = [] if examples is None else examples.data.take(held_out.rows).columns
    with single_threaded_blas():
        return result.predictor.task.conformal(held_out, columns)


def _on_unknown_rows(predictor: AnyPredictor) -> AnyPredictor:
    if isinstance(predictor, Ensemble):
        return replace(predictor, members=list(map(_on_unknown_rows, predictor.members)))
    return replace(predictor, rows=np.empty(0, np.int64))
