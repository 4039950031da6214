"""From a table to a model: choose settings, score them on held-out rows, then fit on all rows."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from separatrix._errors import ParameterError
from separatrix._runtime.monitor import monitored
from separatrix._tables.reading import open_table
from separatrix._tables.table import ReadOptions, as_names, listing
from separatrix._workflow.calibration import Calibration
from separatrix._workflow.evaluation import Outcome, describe
from separatrix._workflow.examples import Examples, read_training
from separatrix._workflow.families import family_named
from separatrix._workflow.search import FOLDS, Choice, choose
from separatrix._workflow.splits import folds, holdout
from separatrix._workflow.table_model import Parts, TableModel

_HELD_OUT = 0.2
# Up to this many rows one split is too noisy, so every row is held out in turn.
_NESTED_UP_TO = 500


def train(
    table: Any,
    target: str | int | None = None,
    *,
    model: str = "svm",
    params: Mapping[str, Any] | None = None,
    tune: bool = True,
    drop: Sequence[str] = (),
    use: Sequence[str] = (),
    seed: int = 0,
    verbose: bool = False,
    **reading: Any,
) -> TableModel:
    """Train a classifier on a table, as ``separatrix train`` does.

    Settings are chosen by cross-validation, scored on rows that took no part in that choice, and
    then fitted on all rows.

    Parameters
    ----------
    table : path, or pandas or Polars frame
        The training data.
    target : str or int, optional
        The column to predict, by name or counting from 1. A LIBSVM file needs none.
    model : str, default="svm"
        The kind of classifier.
    params : dict, optional
        Settings of the estimator, which are then not tuned.
    tune : bool, default=True
        Whether to tune the other settings, or leave them at their defaults.
    drop, use : list of str
        Columns to leave out, and columns to keep although they look like ids or free text.
    seed : int, default=0
        The same seed gives the same model.
    verbose : bool, default=False
        Whether to show progress on a terminal.
    **reading
        The arguments of `read_table`.

    Returns
    -------
    TableModel

    Examples
    --------
    >>> from separatrix import train
    >>> model = train("examples/penguins.csv", "species", params={"C": 10}, tune=False)
    >>> model.report_["holdout"]["accuracy"] > 0.95
    True
    """
    start, fixed = time.perf_counter(), dict(params or {})
    family_named(model).build(fixed, {})
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
        raise ParameterError(f"--seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
    opened = open_table(table, ReadOptions(**reading), as_names(target))
    schema, examples, dropped = read_training(opened, target, as_names(drop), as_names(use))
    k, rng, nested = (
        len(schema.classes),
        np.random.default_rng(seed),
        len(examples) <= _NESTED_UP_TO,
    )
    lonely = schema.classes[np.bincount(examples.codes) == 1].tolist()
    if lonely:
        opened.note(f"These classes have one row each, so they are not scored: {listing(lonely)}.")
    splits = folds(examples, FOLDS, rng) if nested else holdout(examples, _HELD_OUT, rng)
    parts = [examples.take(split.train) for split in splits]

    searches = [*parts, examples] if nested or not splits else parts
    with monitored("Choosing settings", verbose) as monitor:
        share = 1 / len(searches)
        choices = [choose(model, fixed, tune, part, k, seed, monitor, share) for part in searches]
    choice, scored = choices[-1], None
    calibration = choice.calibration
    if splits:
        tests = [examples.take(split.test) for split in splits]
        scores, outcome = _score(choices, parts, tests, k, seed, verbose and not nested)
        method = "nested cross-validation" if nested else "holdout"
        scored = {"method": method, **describe(outcome, schema.classes)}
        if not nested and len(scores) >= 1000:
            # These scores come from a model much more like the final one than the folds' were.
            calibration = Calibration.fit(scores, outcome.codes, outcome.weights)

    fitted = choice.candidate.fit(examples, seed, verbose)
    report = {
        "model": model,
        "params": dict(choice.candidate.params),
        "rows": len(examples),
        "target": schema.target,
        "classes": schema.classes.tolist(),
        "columns": {column.name: column.kind for column in schema.columns},
        "dropped": dropped,
        "notes": list(opened.notes),
        "holdout": scored,
        "leaderboard": [
            {"model": t.candidate.model, "params": dict(t.candidate.params), "score": t.score}
            for t in choice.trials
        ],
        "seconds": time.perf_counter() - start,
    }
    return TableModel(Parts(schema, fitted, calibration, examples.fingerprint(), report))


def _score(
    choices: list[Choice],
    parts: list[Examples],
    tests: list[Examples],
    n_classes: int,
    seed: int,
    verbose: bool,
) -> tuple[Any, Outcome]:
    """Fit each choice on the rows that it was chosen on, and predict the rows held out from it."""
    scores, probabilities = [], []
    for choice, part, test in zip(choices, parts, tests, strict=False):
        scores.append(choice.candidate.fit(part, seed, verbose).scores(test.data, n_classes))
        probabilities.append(choice.calibration.probabilities(scores[-1]))
    codes = np.concatenate([test.codes for test in tests])
    weights = np.concatenate([test.weights for test in tests])
    joined = np.concatenate(scores)
    return joined, Outcome(codes, weights, joined.argmax(axis=1), np.concatenate(probabilities))
