"""Scoring and checking a trained model on a table that comes block by block."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.pipeline import Pipeline

from separatrix._core.errors import DataError
from separatrix._models.pipeline.model import last_step
from separatrix._runtime.cluster.blocks import Blocks
from separatrix._tables.blocks.partitions import Reading
from separatrix._tables.blocks.sampling import position_keys
from separatrix._tables.blocks.stream import Stream, open_stream
from separatrix._tables.table import ReadOptions, Table
from separatrix._training.block_examples import Count, divided, features, labelled
from separatrix._tasks.classification.calibration import Calibration
from separatrix._training.candidate import Fitted
from separatrix._tasks.classification.evaluation import Outcome, Scores, describe
from separatrix._training.schema import Examples, Schema
from separatrix._tasks.classification.task import class_factors
from separatrix._training.table_model import TableModel
from separatrix._tasks.classification.totals import Tally


@contextmanager
def stream_for(model: TableModel, data: str, options: ReadOptions) -> Iterator[Stream]:
    """Open a later table as `TableModel` would open it whole."""
    schema, levels = model._parts.schema, model._parts.fitted.preprocessor.vocabulary()
    with open_stream(data, Reading(options, *schema.hints(levels))) as stream:
        yield stream


def evaluate_stream(model: TableModel, stream: Stream, threshold: float | None) -> dict[str, Any]:
    parts, calibration = model._parts, model._calibration(threshold)
    if len(stream.partitions) == 1:
        (scored,) = stream.each(lambda table: model._evaluate(table, threshold))
        return scored
    scores = scores_on(stream, parts.schema, parts.fitted, calibration)
    return describe(scores, model.classes_, parts.report["metric"])


def check_labelled(stream: Stream, schema: Schema) -> None:
    """Make a pass that raises what `scores_on` would, with no need of a model."""
    if stream.reduce(stream.blocks(partial(labelled, schema)), bool, max) is None:
        raise _no_labels(stream)


def _no_labels(stream: Stream) -> DataError:
    return DataError(f"No row of {stream.source} has a label. To predict labels, use predict.")


def scores_on(stream: Stream, schema: Schema, fitted: Fitted, calibration: Calibration) -> Scores:
    def examples_of(table: Table) -> Examples | None:
        if (found := labelled(schema, table)) is None:
            return None
        for novelty in fitted.preprocessor.unseen_warnings(found[1].data):
            table.warn(novelty)
        return replace(found[1], groups=position_keys(found[0]).view("i8"))

    tally = stream.reduce(
        stream.blocks(examples_of), lambda rows: tally_of(fitted, calibration, rows), Tally.merged
    )
    if tally is None:
        raise _no_labels(stream)
    return tally.best()


def tally_of(fitted: Fitted, calibration: Calibration, examples: Examples) -> Tally:
    scores = fitted.scores(examples.data, len(calibration.slopes))
    return Tally.of(Outcome.of(examples, scores, calibration))


@contextmanager
def training_blocks(model: TableModel, data: Any) -> Iterator[Blocks[Any]]:
    """Yield what a model that was trained in blocks was fitted on, given its table."""
    if isinstance(data, Stream):
        yield _training_blocks(model, data)
    elif isinstance(data, str) or hasattr(data, "__fspath__"):
        with stream_for(model, str(data), model._parts.schema.options) as stream:
            yield _training_blocks(model, stream)
    else:
        table = model._open_training(data)
        examples = model._parts.schema.read_examples(table)
        count = Count.of(examples, len(model.classes_))
        yield _features(model, Blocks([examples]), count, len(examples), table.source)


def _training_blocks(model: TableModel, stream: Stream) -> Blocks[Any]:
    schema, k = model._parts.schema, len(model.classes_)
    made = stream.blocks(lambda table: (labelled(schema, table) or (None, None))[1])
    count = stream.reduce(made, lambda examples: Count.of(examples, k), Count.merged)
    if count is None:
        raise stream.no_rows()
    return _features(model, made.map(lambda m: m[0]), count, stream.max_block_rows, stream.source)


def _features(
    model: TableModel, blocks: Blocks[Examples], count: Count, most_rows: int, source: str
) -> Blocks[Any]:
    model._insist_on_training_table(source, count.rows, count.fingerprint)
    fitted, balanced = model._parts.fitted, model._parts.report["class_weight"] == "balanced"
    basis = model.estimator_[:-1] if isinstance(model.estimator_, Pipeline) else None
    blocks = divided(blocks, most_rows, last_step(fitted.model).n_features)
    return features(blocks, fitted.preprocessor, basis, class_factors(count.totals, balanced))
