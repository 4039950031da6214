"""separatrix train"""

import ast
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from separatrix._cli import options as o
from separatrix._cli.shared import check_output, noting, read_options, say
from separatrix._errors import ParameterError


def train(
    context: Context,
    data: o.Data,
    target: Annotated[
        str | None, Option(metavar="COL", help="The column to predict: a name, or a number from 1.")
    ] = None,
    model: Annotated[str, Option(metavar="NAME", help="The kind of classifier: svm.")] = "svm",
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Fix a setting of the estimator, such as C=10."),
    ] = None,
    no_tune: Annotated[
        bool, Option("--no-tune", help="Leave the other settings at their defaults.")
    ] = False,
    drop: Annotated[list[str] | None, Option(metavar="COL", help="Leave this column out.")] = None,
    use: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Keep this column, though it looks like an id."),
    ] = None,
    out: Annotated[
        str | None,
        Option(metavar="MODEL", help="The model file; by default DATA's name, as .sepx."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    as_json: o.Json = False,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header: o.Header = None,
    dates: o.Dates = None,
    na: o.Na = None,
    categorical: o.Categorical = None,
    numeric: o.Numeric = None,
) -> None:
    """Tune, score and save a classifier for a table."""
    params = dict(map(_setting, settings or ()))
    out = out or ("model" if data == "-" else Path(data.removesuffix(".gz")).stem) + ".sepx"
    check_output(out, "--out", data)

    from separatrix._report import terminal, text
    from separatrix._storage.model_file import save
    from separatrix._tables.reading import open_table
    from separatrix._workflow import training

    with noting(open_table(data, read_options(context), [target] if target else [])) as table:
        trained = training.train(
            table,
            target,
            model=model,
            params=params,
            tune=not no_tune,
            drop=drop or (),
            use=use or (),
            seed=seed,
            verbose=True,
        )
    save(trained, out)
    print((text.as_json if as_json else terminal.training_view)(trained.report_), flush=True)
    say("Saved", out)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals and value):
        raise ParameterError(f"--set takes NAME=VALUE, such as C=10, and got {text!r}.")
    words = {"true": True, "false": False, "none": None, "inf": float("inf")}
    if value.lower() in words:
        return name, words[value.lower()]
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return name, value
