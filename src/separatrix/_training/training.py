"""`train`: from a table to a model and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from separatrix._core.errors import ParameterError
from separatrix._runtime.monitor import Monitor, monitored
from separatrix._tables.blocks.sampling import sample_of
from separatrix._tables.blocks.stream import Stream
from separatrix._tables.profiles.table import TableProfile
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import CountedMessage, ReadOptions, as_names
from separatrix._tasks.registry import checked_scoring
from separatrix._training.blending import Blend
from separatrix._training.diagnostics import notes_on, warn_of_columns
from separatrix._training.procedure import Procedure, Result
from separatrix._training.request import Request
from separatrix._training.run import Run
from separatrix._training.schema import Roles, read_training, target_name
from separatrix._training.splits import generator
from separatrix._training.table_model import TableModel, TableModelState


class _Default(str):
    """A default that can be told from the same word when the caller gives it."""


_ACCURACY = _Default("accuracy")


def train(
    table: Any,
    target: str | int | None = None,
    *,
    task: str = "auto",
    model: str = "auto",
    members: int | None = None,
    params: Mapping[str, Any] | None = None,
    tune: bool = True,
    basis: str | None = None,
    drop: Sequence[str] = (),
    use: Sequence[str] = (),
    text: Sequence[str] = (),
    metric: str | None = _ACCURACY,
    class_weight: str | None = None,
    weight: str | int | None = None,
    positive: Any = None,
    threshold: float | None = None,
    cost: Sequence[float] | None = None,
    robust: bool = False,
    test: Any = None,
    holdout: float | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    max_time: float | None = None,
    seed: int = 0,
    verbose: bool = False,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    dates: str | None = None,
    na: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
) -> TableModel:
    """Train a classifier or a regressor on a table, as ``separatrix train`` does.

    A model and its settings are chosen by cross-validation, scored on rows that took no part in
    that choice, and then fitted on all rows. A column is given by name, or counting from 1.
    Messages call an argument by the command's flag: ``--max-time`` is `max_time`.

    Parameters
    ----------
    table : path, or pandas or Polars frame
        The training data, which is read whole.
    target : str or int, optional
        The column to predict. A LIBSVM or ARFF file, or one with no header, needs none.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" chooses by the other arguments, or else by the values of the target.
    model : str, default="auto"
        "auto" averages several kinds. "additive", "kernel", "svm" and "mlp" serve both tasks. For
        classes there are "linear-svm", "logistic", "least-squares", "generative", "perceptron",
        "rbm" and "boltzmann". For numbers there are "ridge", "lasso", "poisson" and "gamma".
    members : int, optional
        The most models that "auto" averages. With 1 it gives the best single model.
    params : dict, optional
        Settings of the estimator, which are then not tuned.
    tune : bool, default=True
        Whether to tune the other settings. "auto" compares its kinds either way.
    basis : str, optional
        "poly:DEGREE", "spline:KNOTS" or "rbf:CENTRES", before a linear model.
    drop, use : list of str
        Columns to leave out, and columns to keep although they look like ids. `use` keeps
        free text as a category.
    text : list of str
        Columns to read as free text, besides those that look like it.
    metric : str, optional
        The score by which to choose. For classes it is "accuracy" (the default),
        "balanced-accuracy", "f1", "roc-auc" or "log-loss". For numbers it is "rmse" (the default),
        "mae", "r2" or "poisson".
    class_weight : "balanced", optional
        Gives every class the same total weight.
    weight : str or int, optional
        A column of row weights.
    positive : label, optional
        Of two classes, the one that F1 and `threshold` are about.
    threshold : float, optional
        Predict the positive class from this probability up.
    cost : pair of floats, optional
        The cost of a false positive and of a false negative. It sets the threshold that minimises
        the expected cost, and makes "log-loss" the default `metric`.
    robust : bool, default=False
        Whether an unpenalised model's summary gives robust standard errors. With `group` they are
        clustered in any case.
    test : path or frame, optional
        A table to score on, in place of held-out rows.
    holdout : float, optional
        The fraction of rows to hold out, or 0 for none. By default 0.2, or on a table of up to 500
        rows, each row in turn.
    group : str or int, optional
        A column whose equal values stay on one side of every split.
    time : str or int, optional
        A column of dates or numbers. Every split then trains on the past and tests on the future.
    max_time : float, optional
        Seconds for the whole run, though reading and compiling are not cut short. If there is no
        time to fit all the rows, the model that was scored is kept.
    seed : int, default=0
        The same seed gives the same model, unless `max_time` cuts in.
    verbose : bool, default=False
        Whether to show progress on a terminal.
    sep, decimal, encoding, header, sheet, dates, na, categorical, numeric
        As for `read_table`. They hold for `test` too.

    Returns
    -------
    TableModel

    Examples
    --------
    >>> from separatrix import train
    >>> model = train("examples/penguins.csv", "species", model="logistic")
    >>> model.report_["holdout"]["accuracy"] > 0.95
    True
    """
    metric = None if metric is _ACCURACY else metric
    scoring = checked_scoring(metric, class_weight, positive, threshold, cost)
    check_arguments(test, holdout, max_time, seed)
    clock, sheet = Monitor(max_time), None if sheet is None else str(sheet)
    options = ReadOptions(sep, decimal, encoding, header, sheet, dates, na, categorical, numeric)
    request = Request.checked(model, params or {}, basis, tune, scoring, task, members, robust)
    roles = Roles(target, weight, group, time, as_names(drop), as_names(use), as_names(text))
    if isinstance(table, Stream):  # The command's way to train on a table in blocks.
        request, first = request.for_blocks(table.source), table.first()
        opened = sample_of(table, first, target_name(first, target), int(seed))
        table.notes.extend(note for note in first.notes if not isinstance(note, CountedMessage))
    else:
        opened = open_table(table, options, () if target is None else [str(target)])
    schema, labelled, dropped = read_training(opened, roles, request.scoring, request.tasks)
    request = replace(request, tasks=(schema.task.NAME,))
    if request.in_blocks:  # Another task's model may have been the one that takes blocks.
        request = replace(request, in_blocks=False).for_blocks(table.source)
    warn_of_columns(labelled.examples, schema, seed)
    with monitored("Choosing a model", verbose, clock.seconds_left) as monitor:
        procedure = Procedure(request, schema.task, int(seed), monitor)
        run = Run(procedure, opened, labelled, schema, roles, holdout, bool(robust))
        result, rows, fingerprint, notes, conformal, inference, repeats = (
            run.in_blocks(table, test) if isinstance(table, Stream) else run.in_memory(test)
        )
    profile = TableProfile.fit(labelled.examples.data, generator(seed))
    notes.extend(notes_on(result, holdout != 0))
    notes.extend(inference.notes() if inference else ())
    report = {
        **_model_of(result.blend),
        "rows": rows,
        "target": schema.target,
        "task": schema.task.NAME,
        "metric": schema.task.metric,
        **result.predictor.task.summary(),
        "columns": {column.name: column.kind for column in schema.columns},
        "dropped": dropped,
        "notes": list(map(str, notes)),
        **_findings(result),
        "repeats": repeats and repeats.description(schema.task.metric),
        "seconds": clock.seconds,
    }
    # This is no note of the table, since the command shows it as a warning.
    if report["holdout"] and (doubt := result.predictor.task.score_warning(report["holdout"])):
        report["notes"].append(doubt)
    fitted = result.predictor, fingerprint, report, profile, conformal, inference
    return TableModel(TableModelState(schema, *fitted))


def check_arguments(test: Any, holdout: Any, max_time: Any, seed: Any) -> None:
    """Refuse what is wrong whatever the table, before any time goes on reading it."""
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise ParameterError(f"--seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
    if max_time is not None and not (isinstance(max_time, Real) and float(max_time) > 0):
        raise ParameterError(f"--max-time must be a number of seconds above 0, not {max_time!r}.")
    if holdout is not None and not (isinstance(holdout, Real) and 0 <= float(holdout) < 1):
        raise ParameterError(f"--holdout must be a share from 0 to below 1, not {holdout!r}.")
    if holdout is not None and test is not None:
        raise ParameterError("Give --test or --holdout, not both.")


def _model_of(blend: Blend) -> dict[str, Any]:
    members = [
        {**member.candidate.description(), "weight": member.weight, "fits": member.fits}
        for member in blend.members
    ]
    name = {"model": "ensemble"} if len(members) > 1 else {}
    return {**blend.members[0].candidate.description(), **name, "members": members}


def _findings(result: Result) -> dict[str, Any]:
    chosen = [result.choice.state_of(member.candidate) for member in result.blend.members]
    scored, states = None, list(dict.fromkeys([*chosen, *result.choice.states]))
    if result.evaluation is not None:
        scored = {"method": result.method, **result.scored_task.describe(result.evaluation)}
    return {
        "holdout": scored,
        "importance": result.importances,
        "leaderboard": [state.best.description() for state in states if state.best is not None],
        "tuning": states[0].history,
    }
