"""separatrix predict"""

import sys
from typing import Annotated

from typer import Context

from separatrix._cli import options as o
from separatrix._cli.options import flag
from separatrix._cli.shared import check_output, load_table_model, noting, read_options


def predict(
    context: Context,
    model: o.Model,
    data: o.Data,
    out: Annotated[str | None, flag("FILE", "Write here, and not to standard output.")] = None,
    proba: Annotated[
        bool, flag(None, "Add each class's probability, as p_LABEL.", "--proba")
    ] = False,
    keep: Annotated[list[str] | None, flag("COL", "Copy this column, such as an id.")] = None,
    threshold: o.Threshold = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header: o.Header = None,
    sheet: o.Sheet = None,
    dates: o.Dates = None,
    na: o.Na = None,
) -> None:
    """Write a prediction for each row of a table, as CSV."""
    from separatrix._report.predictions import predictions_csv
    from separatrix._storage.files import replacing
    from separatrix._tables.names import find_column

    out = None if out == "-" else out
    if out is not None:
        check_output(out, "--out", model, data)
    trained = load_table_model(model)
    with noting(trained._open(data, read_options(context))) as table:
        names = dict.fromkeys(find_column(table, name, "--keep") for name in keep or ())
        kept = [table.frame[name] for name in names]
        predicted, probabilities = trained._answers(table, threshold)
    to_terminal = out is None and sys.stdout.isatty()
    csv = predictions_csv(
        kept, trained.classes_, predicted, probabilities if proba else None, to_terminal
    )
    if out is None:
        sys.stdout.buffer.write(csv)
        sys.stdout.buffer.flush()
    else:
        with replacing(out) as stream:
            stream.write(csv)
