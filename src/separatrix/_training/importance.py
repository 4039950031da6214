"""Which of the table's own columns a model leans on, and whether one gives the answer away."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._tasks.classification.calibration import Calibration, class_scores
from separatrix._training.candidate import Fitted
from separatrix._training.schema import Examples
from separatrix._training.splits import generator, sample

# Rows are scored once for each column, so a wide table is given fewer of them.
_SCORED_ROWS, _FEWEST_ROWS, _MOST_ROWS = 20_000, 40, 1000
_MOST_SPARSE_COLUMNS = 200
_BATCH_NUMBERS = 2**22


def importance(
    fitted: Fitted, calibration: Calibration, examples: Examples, seed: int
) -> dict[str, float]:
    """Return how far the true class's mean probability falls when each column is shuffled."""
    rng, blocks = generator(seed), fitted.preprocessor.feature_groups()
    count = (
        min(len(blocks), _MOST_SPARSE_COLUMNS) if len(examples.data.columns) == 1 else len(blocks)
    )
    examples = sample(examples, int(np.clip(_SCORED_ROWS / count, _FEWEST_ROWS, _MOST_ROWS)), rng)
    X, n = fitted.preprocessor.transform(examples.data), len(examples)
    if count < len(blocks):  # Of a wide sparse table, only the fullest columns.
        filled = np.asarray((X != 0).sum(axis=0)).ravel()
        names = sorted(blocks, key=lambda name: -filled[blocks[name]].sum())[:count]
        blocks = {name: blocks[name] for name in names}

    def own_probability(tables: list[Matrix]) -> Floats:
        stacked = sparse.vstack(tables, "csr") if sparse.issparse(X) else np.vstack(tables)
        scores = class_scores(fitted.model, stacked, len(calibration.slopes))
        p = calibration.probabilities(scores).reshape(len(tables), n, -1)
        return np.asarray(np.average(p[:, np.arange(n), examples.codes], 1, examples.weights))

    order, spans = rng.permutation(n), list(blocks.values())
    batch = max(_BATCH_NUMBERS // max(X.size, n * len(calibration.slopes)), 1)
    shuffled = [
        own_probability([_shuffled(X, span, order) for span in spans[start : start + batch]])
        for start in range(0, len(spans), batch)
    ]
    falls = own_probability([X]) - np.concatenate(shuffled)
    return dict(zip(blocks, falls.tolist(), strict=True))


def _shuffled(X: Matrix, span: slice, order: Ints) -> Matrix:
    parts = [X[:, : span.start], X[:, span][order], X[:, span.stop :]]
    return sparse.hstack(parts, "csr") if sparse.issparse(X) else np.hstack(parts)


def giveaways(examples: Examples, seed: int) -> dict[str, float]:
    """Return the columns that predict the label almost without fault, each with its accuracy."""
    rng = generator(seed)
    rows = rng.permutation(np.unique(examples.groups, return_index=True)[1])[:20_000]
    codes = examples.codes[rows]
    baseline_error = 1 - np.bincount(codes).max() / len(codes)
    if len(rows) < 30 or len(examples.data.columns) < 2:
        return {}
    found = {}
    for column in examples.data.columns:
        if (keys := column.sort_keys()) is not None:
            cells = keys[rows]
            # Guess each label by the row just before it in the column's order. A row that opens a
            # run of equal values is left out, as it has nothing to go by.
            order = np.argsort(cells, kind="stable")
            level = np.unique(cells, return_inverse=True)[1][order]
            fair = (
                np.diff(level) == 0 if level[-1] < len(rows) / 4 else np.ones(len(rows) - 1, bool)
            )
            changes = int(np.count_nonzero(np.diff(codes[order])[fair]))
            spare = 0 if level[-1] < len(rows) / 4 else len(np.unique(codes)) - 1
            # A stray row makes two changes.
            error = max(changes - spare, 0) / 2 / fair.sum()
            if error < min(0.01, baseline_error / 20):
                found[column.name] = float(1 - error)
    return found
