"""Training on a table in blocks: choose on a sample, then fit and score on all the rows.

A row is held out by a hash of its features or group, or by its time. So every pass holds out the
same rows, and the sample agrees with the blocks that it came from.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from separatrix._core.types import Array
from separatrix._models.class_names import classes_called
from separatrix._models.registry import offered
from separatrix._runtime.cluster.blocks import Blocks
from separatrix._runtime.cluster.connection import worker_memory
from separatrix._tables.blocks.partitions import ParquetPartition, Reading
from separatrix._tables.blocks.profile import Profile
from separatrix._tables.blocks.sampling import position_keys, uniform_hashes
from separatrix._tables.blocks.stream import Stream, open_stream
from separatrix._tables.columns.base import ColumnSpec
from separatrix._tables.columns.category import NA_IS_LEVEL, CategoryColumn
from separatrix._tables.columns.kinds import infer_column, parse_column
from separatrix._tables.columns.raw import RawColumn
from separatrix._tables.names import find_column
from separatrix._tables.readers.folders import align_columns
from separatrix._tables.table import Table
from separatrix._training import block_examples as be
from separatrix._training.candidate import Candidate, Fitted
from separatrix._tasks.classification.evaluation import Scores
from separatrix._training.schema import Examples, Roles, Schema, insist
from separatrix._tasks.classification.task import class_factors
from separatrix._training.importance import importance
from separatrix._training.procedure import (
    HELD_OUT,
    HOLDOUT,
    ROWS_TO_CALIBRATE,
    TEST_TABLE,
    Procedure,
    Result,
    rehearsal,
)
from separatrix._training.splits import generator
from separatrix._training.splits import sample as thinned
from separatrix._training.streaming import check_labelled, scores_on, tally_of
from separatrix._tasks.classification.totals import Tally

# The share of the workers' memory that may go to blocks which could be made again.
_KEPT_SHARE = 0.3


@dataclass(frozen=True)
class _Splitter:
    """Reads a block's examples, and tells which are held out."""

    schema: Schema
    pattern: Table  # the sample's columns
    share: float
    seed: int
    coarse: bool  # whether equal rows are no accident, and may be parted
    group: str | None
    time: ColumnSpec | None
    cutoff: float = np.inf

    def __call__(self, table: Table) -> Examples | None:
        found = be.labelled(self.schema, align_columns(self.pattern, table))
        if found is None:
            return None
        table, examples = found
        if self.time is not None:
            times = parse_column(RawColumn(table, self.time.name), self.time).values
            insist(table, self.time.name, ~np.isnan(times), "every row needs a time")
            examples = replace(examples, times=times)
        return be.with_groups(examples, self._keys(table, examples))

    def _keys(self, table: Table, examples: Examples) -> Array:
        if self.group is not None:
            spec = ColumnSpec(self.group, "category", NA_IS_LEVEL)
            groups = CategoryColumn.parse(RawColumn(table, self.group), spec)
            insist(table, self.group, groups.values >= 0, "every row needs a group")
            return groups.cell_keys()
        if not self.share:
            return examples.groups
        return position_keys(table) if self.coarse else be.row_keys(examples.data)

    def side(self, held: bool, examples: Examples) -> Examples | None:
        is_held = uniform_hashes(examples.groups, self.seed) < self.share
        if examples.times is not None:
            is_held = examples.times > self.cutoff
        rows = np.flatnonzero(is_held == held)
        return (
            examples if len(rows) == len(examples) else examples.take(rows) if len(rows) else None
        )


class _Survey(NamedTuple):
    size: be.Count
    profile: Profile

    def merged(self, other: "_Survey") -> "_Survey":
        return _Survey(self.size.merged(other.size), self.profile.merged(other.profile))


@dataclass(frozen=True)
class BlockProcedure:
    procedure: Procedure
    stream: Stream
    schema: Schema
    roles: Roles

    def run(
        self, table: Table, coarse: bool, test: str | None, share: float | None
    ) -> tuple[Result, be.Count]:
        """As `Procedure.run`. `table` is the sample."""
        if test is None:
            return self._run(table, coarse, None, share)
        with open_stream(test, Reading(self.schema.options, *self.schema.hints())) as stream:
            check_labelled(stream, self.schema)  # A fault that showed later would cost the fit.
            return self._run(table, coarse, stream, share)

    def _run(
        self, table: Table, coarse: bool, test: Stream | None, share: float | None
    ) -> tuple[Result, be.Count]:
        procedure, goal = self.procedure, self.procedure.goal
        share = 0.0 if test is not None else HELD_OUT if share is None else share
        splitter, sample = self._splitter(table, coarse, share)
        known, unseen = splitter.side(False, sample), splitter.side(True, sample)
        if known is None or unseen is None or len(np.unique(known.codes)) < 2:
            splitter, known, unseen = replace(splitter, share=0, cutoff=np.inf), sample, None
        split, whole, surveys = self._survey(splitter)
        everything = reduce(_Survey.merged, surveys.values())
        (choice,) = procedure.choose([known])
        fit = partial(self._fit, choice.candidate)
        calibration, falls = choice.calibration, {}
        scores: Scores | None = None
        failures: list[str] = []
        if unseen is not None:
            with rehearsal(failures):
                fitted = fit(split.map(partial(splitter.side, False)), surveys[False], known, 0.4)
                held = split.map(partial(splitter.side, True))
                scores = held.reduce(partial(tally_of, fitted, calibration), Tally.merged).best()
                falls = importance(fitted, calibration, unseen, procedure.seed)
                if len(unseen) >= ROWS_TO_CALIBRATE:
                    calibration = goal.calibrate(fitted.scores(unseen.data, goal.n_classes), unseen)
        fitted = fit(whole, everything, sample, 1.0)
        if test is not None:
            scores = scores_on(test, self.schema, fitted, calibration)
            if first := be.labelled(self.schema, test.first()):
                falls = importance(fitted, calibration, first[1], procedure.seed)
            self.stream.notes.extend(f"In the test table: {note}" for note in test.notes)
        method = HOLDOUT if test is None else TEST_TABLE
        falls = dict(sorted(falls.items(), key=lambda item: -item[1]))
        failure = failures[0] if failures else None
        return Result(choice, fitted, calibration, method, scores, falls, failure), everything.size

    def _splitter(self, table: Table, coarse: bool, share: float) -> tuple[_Splitter, Examples]:
        group, time = (
            None if wanted is None else find_column(table, wanted, "")
            for wanted in (self.roles.group, self.roles.time)
        )
        pattern, table = replace(table.take(np.arange(0)), memo={}), replace(table, notes=[])
        column = None if time is None else infer_column(RawColumn(table, time)).spec
        splitter = _Splitter(
            self.schema, pattern, share, self.procedure.seed, coarse, group, column
        )
        sample = splitter(table)
        assert sample is not None
        if sample.times is not None and share:
            splitter = replace(splitter, cutoff=float(np.quantile(sample.times, 1 - share)))
        return splitter, sample

    def _survey(
        self, splitter: _Splitter
    ) -> tuple[Blocks[Examples], Blocks[Examples], dict[bool, _Survey]]:
        """Return the blocks, the same for use without a split, and a survey of either side."""
        stream, k = self.stream, len(self.schema.classes)
        made, plain = stream.blocks(splitter), stream.blocks(replace(splitter, share=0))
        # Parquet is read about as fast as a worker's own disk. Text is far slower.
        is_quick = all(isinstance(part, ParquetPartition) for part in stream.partitions)
        if not is_quick or self._may_keep(len(self.schema.columns)):
            made = plain = made.kept()

        def survey(examples: Examples) -> dict[bool, _Survey]:
            sides = {held: splitter.side(held, examples) for held in (False, True)}
            return {
                held: _Survey(be.Count.of(rows, k), Profile.of(rows.data))
                for held, rows in sides.items()
                if rows is not None
            }

        def merge(a: dict[bool, _Survey], b: dict[bool, _Survey]) -> dict[bool, _Survey]:
            return a | b | {side: a[side].merged(b[side]) for side in a.keys() & b.keys()}

        surveys = stream.reduce(made, survey, merge) or {}
        return made.map(_first), plain.map(_first), dict(sorted(surveys.items()))

    def _may_keep(self, width: int) -> bool:
        return 8 * self.stream.rows * (width + 3) < _KEPT_SHARE * worker_memory()

    def _fit(
        self,
        candidate: Candidate,
        blocks: Blocks[Examples],
        survey: _Survey,
        sample: Examples,
        share: float,
    ) -> Fitted:
        procedure, family = self.procedure, offered()[candidate.model]
        preprocessor = survey.profile.preprocessor(sample.data, candidate.preprocessing)
        factors = class_factors(survey.size.totals, procedure.goal.balanced)
        width = len(preprocessor.feature_names())
        basis = None
        if candidate.basis is not None:
            sample = thinned(sample, max(2**24 // width, 2000), generator(procedure.seed))
            X = preprocessor.transform(sample.data)
            basis = candidate.basis.fit(X, procedure.seed)
            width = max(width, basis.transform(X[:1]).shape[1])
        blocks = be.divided(blocks, self.stream.max_block_rows, width)
        features = be.features(blocks, preprocessor, basis, factors)
        if self._may_keep(width):
            features = features.kept()
        estimator = family.build(candidate.params, procedure.optional(share, procedure.verbose))
        if basis is None:
            estimator.feature_names_in_ = np.array(preprocessor.feature_names(), object)
        with classes_called(procedure.goal.classes):
            return candidate.finished(preprocessor, basis, estimator.fit(features, None))


def _first(made: tuple[Examples | None, Any]) -> Examples | None:
    return made[0]
