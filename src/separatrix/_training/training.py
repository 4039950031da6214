"""`train`: from a table to a model and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from separatrix._core.errors import ParameterError
from separatrix._runtime.monitor import Monitor
from separatrix._tables.blocks.sampling import sample_of
from separatrix._tables.blocks.stream import Stream
from separatrix._tables.names import find_column
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import Counted, ReadOptions, Table, as_names
from separatrix._training.in_blocks import BlockProcedure
from separatrix._training.diagnostics import (
    notes_on,
    warn_of_columns,
    warn_of_shared_groups,
    warn_of_shared_rows,
)
from separatrix._tasks.classification.evaluation import Outcome, describe
from separatrix._training.scored_rows import leave_evidence
from separatrix._training.schema import (
    Examples,
    Roles,
    Schema,
    groups_of,
    read_training,
    target_name,
)
from separatrix._tasks.classification.task import Goal, check_choices
from separatrix._training.procedure import Procedure, Result
from separatrix._training.request import Request
from separatrix._training.table_model import Parts, TableModel


def train(
    table: Any,
    target: str | int | None = None,
    *,
    model: str = "auto",
    params: Mapping[str, Any] | None = None,
    tune: bool = True,
    basis: str | None = None,
    drop: Sequence[str] = (),
    use: Sequence[str] = (),
    metric: str = "accuracy",
    class_weight: str | None = None,
    weight: str | int | None = None,
    positive: Any = None,
    threshold: float | None = None,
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
    """Train a classifier on a table, as ``separatrix train`` does.

    A model and its settings are chosen by cross-validation, scored on rows that took no part in
    that choice, and then fitted on all rows. A column is given by name, or counting from 1.
    Messages call an argument by the command's flag: ``--max-time`` is `max_time`.

    Parameters
    ----------
    table : path, or pandas or Polars frame
        The training data, which is read whole.
    target : str or int, optional
        The column to predict. A LIBSVM or ARFF file, or one with no header, needs none.
    model : str, default="auto"
        "auto" races several kinds. The others are "svm", "linear-svm", "logistic",
        "least-squares", "generative", "perceptron", "mlp", "rbm" and "boltzmann".
    params : dict, optional
        Settings of the estimator, which are then not tuned.
    tune : bool, default=True
        Whether to tune the other settings. "auto" races its kinds either way.
    basis : str, optional
        "poly:DEGREE", "spline:KNOTS" or "rbf:CENTRES", before a linear model.
    drop, use : list of str
        Columns to leave out, and columns to keep although they look like ids or free text.
    metric : {"accuracy", "balanced-accuracy", "f1", "roc-auc", "log-loss"}
        The score by which to choose.
    class_weight : "balanced", optional
        Gives every class the same total weight.
    weight : str or int, optional
        A column of row weights.
    positive : label, optional
        Of two classes, the one that F1 and `threshold` are about.
    threshold : float, optional
        Predict the positive class from this probability up.
    test : path or frame, optional
        A table to score on, in place of held-out rows.
    holdout : float, optional
        The share of rows to hold out, or 0 for none. By default 0.2, or on a table of up to 500
        rows, each row in turn.
    group : str or int, optional
        A column whose equal values stay on one side of every split.
    time : str or int, optional
        A column of dates or numbers. Every split then trains on the past and tests on the future.
    max_time : float, optional
        Seconds for the whole run, though reading and compiling are not cut short. The best model
        so far is kept.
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
    check_arguments(metric, class_weight, test, holdout, max_time, seed)
    clock, sheet = Monitor(max_time), None if sheet is None else str(sheet)
    options = ReadOptions(sep, decimal, encoding, header, sheet, dates, na, categorical, numeric)
    request = Request.checked(model, params or {}, basis, tune)
    if isinstance(table, Stream):  # The command's way to train on a table in blocks.
        request, first = request.for_blocks(table.source), table.first()
        opened = sample_of(table, first, target_name(first, target), int(seed))
        table.notes.extend(note for note in first.notes if not isinstance(note, Counted))
    else:
        opened = open_table(table, options, () if target is None else [str(target)])
    roles = Roles(target, weight, group, time, as_names(drop), as_names(use))
    schema, examples, dropped = read_training(opened, roles)
    goal = Goal.checked(schema.classes, examples.codes, metric, class_weight, positive, threshold)
    procedure = Procedure(request, goal, int(seed), verbose, clock)
    warn_of_columns(examples, schema, seed)
    if isinstance(table, Stream):
        table.notes.extend(note for note in opened.notes if not isinstance(note, Counted))
        opened = replace(opened, notes=table.notes)
        in_blocks = BlockProcedure(procedure, table, schema, roles)
        result, count = in_blocks.run(opened, examples.data.is_coarse(), test, holdout)
        rows, fingerprint = count.rows, count.fingerprint
        opened.note(f"The model was chosen on a sample of {len(examples):,} rows.")
    else:
        tested = None
        if test is not None:
            test = schema.open(test, schema.options)
            tested = _read_test(test, schema, opened, group)
            warn_of_shared_rows(examples, tested)
        result = procedure.run(examples, tested, holdout)
        if tested is not None:
            for novelty in result.fitted.preprocessor.unseen_warnings(tested.data):
                test.warn(f"In the test table: {novelty}")
        assert result.outcome is None or isinstance(result.outcome, Outcome)
        leave_evidence(opened, result.outcome, test)
        rows, fingerprint = len(examples), examples.fingerprint()
    opened.notes.extend(notes_on(result, schema, holdout != 0))
    report = {
        **result.choice.candidate.description(),
        "rows": rows,
        "target": schema.target,
        "classes": schema.classes.tolist(),
        "metric": goal.metric,
        "class_weight": "balanced" if goal.balanced else None,
        "positive": None if goal.positive is None else schema.classes.tolist()[goal.positive],
        "threshold": result.calibration.threshold,
        "columns": {column.name: column.kind for column in schema.columns},
        "dropped": dropped,
        "notes": list(map(str, opened.notes)),
        **_findings(result, schema, goal),
        "seconds": clock.seconds,
    }
    parts = Parts(schema, result.fitted, result.calibration, fingerprint, report)
    return TableModel(parts)


def check_arguments(
    metric: str, class_weight: str | None, test: Any, holdout: Any, max_time: Any, seed: Any
) -> None:
    """Refuse what is wrong whatever the table, before any time goes on reading it."""
    check_choices(metric, class_weight)
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise ParameterError(f"--seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
    if max_time is not None and not (isinstance(max_time, Real) and float(max_time) > 0):
        raise ParameterError(f"--max-time must be a number of seconds above 0, not {max_time!r}.")
    if holdout is not None and not (isinstance(holdout, Real) and 0 <= float(holdout) < 1):
        raise ParameterError(f"--holdout must be a share from 0 to below 1, not {holdout!r}.")
    if holdout is not None and test is not None:
        raise ParameterError("Give --test or --holdout, not both.")


def _read_test(table: Table, schema: Schema, training: Table, group: str | int | None) -> Examples:
    examples = schema.read_examples(table)
    if group is not None:
        name, found = find_column(training, group, "--group"), schema.labelled(table)
        if name in found.names:
            groups = groups_of(found.table, found.names[name])
            warn_of_shared_groups(groups_of(schema.labelled(training).table, name), groups)
            examples = replace(examples, groups=groups.values)
        else:
            table.note(f"The rows count as independent, as there is no column {name!r}.")
    for note in table.notes:
        if note not in training.notes:
            training.note(f"In the test table: {note}")
    return examples


def _findings(result: Result, schema: Schema, goal: Goal) -> dict[str, Any]:
    scored = None
    if result.outcome is not None:
        scored = {"method": result.method, **describe(result.outcome, schema.classes, goal.metric)}
    runners = result.choice.runners
    best = [runner.best for runner in runners if runner.best is not None]
    return {
        "holdout": scored,
        "importance": result.importance,
        "leaderboard": [trial.description() for trial in best],
        "tuning": [trial.description() for trial in runners[0].history],
    }
