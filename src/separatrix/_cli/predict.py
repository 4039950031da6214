"""separatrix predict"""

import sys
from typing import Annotated

from typer import Context, Option

from separatrix._cli import options as o
from separatrix._cli.shared import check_output, load_table_model, noting, read_options


def predict(
    context: Context,
    model: o.Model,
    data: o.Data,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write here, and not to standard output.")
    ] = None,
    proba: Annotated[
        bool, Option("--proba", help="Add a column p_LABEL of probabilities for each class.")
    ] = False,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header: o.Header = None,
    dates: o.Dates = None,
    na: o.Na = None,
) -> None:
    """Write a prediction for each row of a table, as CSV."""
    from separatrix._report.predictions import predictions_csv
    from separatrix._storage.files import replacing

    out = None if out == "-" else out
    if out is not None:
        check_output(out, "--out", model, data)
    trained = load_table_model(model)
    with noting(trained._open(data, read_options(context))) as table:
        predicted, probabilities = trained._answers(table)
    to_terminal = out is None and sys.stdout.isatty()
    csv = predictions_csv(
        trained.classes_, predicted, probabilities if proba else None, to_terminal
    )
    if out is None:
        sys.stdout.buffer.write(csv)
        sys.stdout.buffer.flush()
    else:
        with replacing(out) as stream:
            stream.write(csv)
