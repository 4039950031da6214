"""separatrix train"""

import ast
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Context

from separatrix._cli import options as o
from separatrix._cli.options import flag
from separatrix._cli.reporting import PageRequest
from separatrix._cli.shared import check_output, printing_notes, read_options, say, warn_of_score
from separatrix._core.errors import ParameterError

_MODELS = (
    "additive, kernel, svm or mlp; for classes linear-svm, logistic, least-squares, generative,"
    " perceptron, rbm or boltzmann; for numbers ridge, lasso, poisson or gamma"
)
_METRICS = (
    "accuracy (the default for classes), balanced-accuracy, f1, roc-auc or log-loss; or rmse (the"
    " default for numbers), mae, r2 or poisson"
)
_BASES = "poly:DEGREE, spline:KNOTS or rbf:CENTRES"
_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf")}
# The flags that `train` takes as they are.
_PASSED = (
    *(
        "task",
        "model",
        "members",
        "basis",
        "drop",
        "use",
        "metric",
        "class_weight",
        "weight",
        "positive",
    ),
    *("threshold", "cost", "robust", "test", "holdout", "group", "time", "max_time", "seed"),
)


def train(
    context: Context,
    data: o.Data,
    target: Annotated[
        str | None, flag("COL", "The column to predict: a name, or a number from 1.")
    ] = None,
    out: Annotated[
        str | None, flag("MODEL", "The model file; by default DATA's name, as .sepx.")
    ] = None,
    report: o.Report = None,
    as_json: o.Json = False,
    task: Annotated[str, flag("NAME", "auto, classification or regression.")] = "auto",
    model: Annotated[str, flag("NAME", f"auto averages several kinds; or {_MODELS}.")] = "auto",
    members: Annotated[
        int | None, flag("N", "The most models that auto averages; 1 for the best single one.")
    ] = None,
    settings: Annotated[
        list[str] | None, flag("NAME=VALUE", "Fix a setting, such as C=10.", "--set")
    ] = None,
    no_tune: Annotated[bool, flag(None, "Do not tune the other settings.", "--no-tune")] = False,
    basis: Annotated[str | None, flag("KIND:N", f"Before a linear model: {_BASES}.")] = None,
    drop: Annotated[list[str] | None, flag("COL", "Leave this column out.")] = None,
    use: o.Use = None,
    texts: o.Text = None,
    metric: Annotated[str | None, flag("NAME", f"Choose by {_METRICS}.")] = None,
    class_weight: Annotated[
        str | None, flag("balanced", "Give each class the same weight.")
    ] = None,
    weight: Annotated[str | None, flag("COL", "A column of row weights.")] = None,
    positive: Annotated[
        str | None, flag("LABEL", "The class that F1 and --threshold are about.")
    ] = None,
    threshold: o.Threshold = None,
    cost: Annotated[
        str | None,
        flag("FP,FN", "Set the threshold by the costs of a false positive and negative."),
    ] = None,
    robust: Annotated[
        bool, flag(None, "Give an unpenalised model robust standard errors.", "--robust")
    ] = False,
    test: Annotated[str | None, flag("FILE", "Score on this table, and hold no rows out.")] = None,
    holdout: Annotated[
        float | None, flag("SHARE", "The share of rows to hold out; 0 for none.")
    ] = None,
    group: Annotated[
        str | None, flag("COL", "Keep rows of equal value on one side of a split.")
    ] = None,
    time: Annotated[str | None, flag("COL", "Train on the past, and test on the future.")] = None,
    max_time: Annotated[
        float | None, flag("SECONDS", "Bound the run, and keep the best so far.")
    ] = None,
    seed: Annotated[int, flag("N", "The same seed gives the same model.")] = 0,
    cluster: o.Cluster = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header: o.Header = None,
    sheet: o.Sheet = None,
    dates: o.Dates = None,
    na: o.Na = None,
    categorical: o.Categorical = None,
    numeric: o.Numeric = None,
) -> None:
    """Choose, tune, score and save a model for a table."""
    params = dict(map(_setting, settings or ()))
    if out is None:
        out = ("model" if data == "-" else _stem(data).lstrip("-")) + ".sepx"
    check_output(out, "--out", data, test)
    page = PageRequest(report, out, data, test)

    from separatrix._cli.compiling import announcing_compilation
    from separatrix._display import text
    from separatrix._operations.model_file import save
    from separatrix._report import terminal
    from separatrix._report.coefficients import coefficients_of
    from separatrix._runtime.cluster.connection import connected
    from separatrix._runtime.monitor import Monitor
    from separatrix._tables.blocks.partitions import ReadArguments
    from separatrix._tables.blocks.sizes import check_fits_in_memory
    from separatrix._tables.blocks.stream import open_stream
    from separatrix._tables.readers.reading import open_table
    from separatrix._tables.table import Table
    from separatrix._tasks.registry import checked_scoring
    from separatrix._training import training
    from separatrix._training.request import Request

    scoring = checked_scoring(metric, class_weight, positive, threshold, cost)
    training.check_arguments(test, holdout, max_time, seed)
    passed, clock = {name: context.params[name] for name in _PASSED}, Monitor(max_time)
    reading = ReadArguments(read_options(context), [target] if target else [])
    request = Request.checked(model, params, basis, not no_tune, scoring, task, members, robust)
    in_blocks = request.needs_blocks(data, cluster is not None, report is not None)
    with ExitStack() as stack:
        stack.enter_context(connected(cluster))
        stream = stack.enter_context(open_stream(data, reading)) if in_blocks else None
        if stream is not None and stream.is_unsplittable:
            check_fits_in_memory(
                data, "Only CSV and Parquet are read in blocks. Save it as either."
            )
            stream = None
        table = stream or open_table(data, *reading)
        stack.enter_context(printing_notes(table))
        stack.enter_context(page.recording_warnings())
        stack.enter_context(announcing_compilation(request.model == "auto" and cluster is None))
        if max_time is not None:  # Reading has used some of it.
            passed["max_time"] = max(clock.seconds_left, 1e-9)
        trained = training.train(
            table, target, params=params, text=texts or (), tune=not no_tune, verbose=True, **passed
        )
    found, view = trained.report_, trained._task.view()
    with page.recording_warnings():
        warn_of_score(trained, found["holdout"])
    save(trained, out)
    coefficients = coefficients_of(trained)
    plain = terminal.paragraphs(
        terminal.training_view(found, view), coefficients and coefficients.text()
    )
    say("Saved", out)
    try:  # A closed pipe ends the command, so files come first.
        if isinstance(table, Table):
            page.write(trained, table)
    finally:
        print(text.as_json(found) if as_json else plain, flush=True)


def _stem(data: str) -> str:
    path = Path(data.removesuffix(".gz"))
    return (path if path.name not in ("", "..") else path.resolve()).stem or "model"


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals and value):
        raise ParameterError(f"--set takes NAME=VALUE, such as C=10, and got {text!r}.")
    if value.lower() in _WORDS:
        return name, _WORDS[value.lower()]
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return name, value
