"""separatrix predict"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Annotated

from typer import Context

from separatrix._cli import options as o
from separatrix._cli.options import flag
from separatrix._cli.shared import check_output, load_table_model, printing_notes, read_options
from separatrix._core.errors import DataError

if TYPE_CHECKING:
    from separatrix._tables.table import Table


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
    cluster: o.Cluster = None,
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
    from separatrix._runtime.cluster.connection import connected
    from separatrix._tables.names import find_column
    from separatrix._training.streaming import stream_for

    out = None if out == "-" else out
    if out is not None:
        check_output(out, "--out", model, data)
    trained = load_table_model(model)
    task = trained._task.with_threshold(threshold)
    to_terminal = out is None and sys.stdout.isatty()

    def csv_of(table: "Table") -> tuple[bytes, bytes]:
        names = dict.fromkeys(find_column(table, name, "--keep") for name in keep or ())
        outputs = task.output_columns(trained._scores(table), proba)
        return predictions_csv([table.frame[name] for name in names], outputs, to_terminal)

    with (
        connected(cluster),
        stream_for(trained, data, read_options(context)) as stream,
        _atomic_output(out) as output,
        printing_notes(stream),
    ):
        first = None
        for head, rows in stream.each(csv_of):
            if first is None:
                output.write(first := head)
            elif head.lower() != first.lower():
                raise DataError(
                    f"--keep finds different columns in the files of {data}. Give the columns by"
                    " name, and name them alike in every file."
                )
            output.write(rows)


@contextmanager
def _atomic_output(out: str | None) -> Iterator[IO[bytes]]:
    """Buffer the output until every block is read, as a late one may show a misreading."""
    from separatrix._formats.files import atomic_write

    if out is not None:
        with atomic_write(out) as stream:
            yield stream
        return
    with SpooledTemporaryFile(2**22) as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
        sys.stdout.buffer.flush()
