"""Breiman's permutation importance, of the table's own columns."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._tables.examples import Examples
from separatrix._training.predictor import Predictor
from separatrix._training.splits import generator, sample

# Rows are scored once for each column, so a wide table is given fewer of them.
_SCORED_ROWS, _FEWEST_ROWS, _MOST_ROWS = 20_000, 40, 1000
_MOST_SPARSE_COLUMNS = 200
_BATCH_NUMBERS = 2**22


def permutation_importances(
    predictor: Predictor, examples: Examples, seed: int
) -> dict[str, float]:
    """Return the drop in the mean of `Task.agreement` when each column is shuffled."""
    task = predictor.task
    rng, blocks = generator(seed), predictor.preprocessor.feature_groups()
    count = (
        min(len(blocks), _MOST_SPARSE_COLUMNS) if len(examples.data.columns) == 1 else len(blocks)
    )
    examples = sample(examples, int(np.clip(_SCORED_ROWS / count, _FEWEST_ROWS, _MOST_ROWS)), rng)
    X, n = predictor.preprocessor.transform(examples.data), len(examples)
    if count < len(blocks):  # Of a wide sparse table, only the fullest columns.
        filled = np.asarray((X != 0).sum(axis=0)).ravel()
        names = sorted(blocks, key=lambda name: -filled[blocks[name]].sum())[:count]
        blocks = {name: blocks[name] for name in names}

    def mean_agreement(tables: list[Matrix]) -> Floats:
        stacked = sparse.vstack(tables, "csr") if sparse.issparse(X) else np.vstack(tables)
        scores, y = task.scores(predictor.model, stacked), np.tile(examples.y, len(tables))
        return np.asarray(
            np.average(task.per_row_score(scores, y).reshape(-1, n), 1, examples.weights)
        )

    order, spans = rng.permutation(n), list(blocks.values())
    batch = max(_BATCH_NUMBERS // max(X.size, n * task.width), 1)
    shuffled = [
        mean_agreement([_shuffled(X, span, order) for span in spans[start : start + batch]])
        for start in range(0, len(spans), batch)
    ]
    drops = mean_agreement([X]) - np.concatenate(shuffled)
    return dict(zip(blocks, drops.tolist(), strict=True))


def _shuffled(X: Matrix, span: slice, order: Ints) -> Matrix:
    parts = [X[:, : span.start], X[:, span][order], X[:, span.stop :]]
    return sparse.hstack(parts, "csr") if sparse.issparse(X) else np.hstack(parts)
