"""separatrix evaluate"""

from typer import Context

from separatrix._cli import options as o
from separatrix._cli.reporting import PageRequest
from separatrix._cli.shared import load_table_model, noting, read_options


def evaluate(
    context: Context,
    model: o.Model,
    data: o.Data,
    report: o.Report = None,
    as_json: o.Json = False,
    threshold: o.Threshold = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header: o.Header = None,
    sheet: o.Sheet = None,
    dates: o.Dates = None,
    na: o.Na = None,
) -> None:
    """Score a model on a table that has labels."""
    from separatrix._report import terminal, text

    page = PageRequest(report, model, data)
    trained = load_table_model(model)
    with noting(trained._open(data, read_options(context))) as table, page.listening():
        scored = trained._evaluate(table, threshold)
    print((text.as_json if as_json else terminal.evaluation_view)(scored), flush=True)
    page.write(trained, table, scored, threshold)
