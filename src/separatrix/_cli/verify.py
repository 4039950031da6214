"""separatrix verify"""

from dataclasses import asdict

from typer import Context, Exit

from separatrix._cli import options as o
from separatrix._cli.shared import load_table_model, printing_notes, read_options


def verify(
    context: Context,
    model: o.Model,
    data: o.Data,
    as_json: o.Json = False,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header: o.Header = None,
    sheet: o.Sheet = None,
    dates: o.Dates = None,
    na: o.Na = None,
) -> None:
    """Recompute a model's certificate from its training table.

    The exit status is 1 if the fit falls short of its tolerance.
    """
    import separatrix
    from separatrix._display import text
    from separatrix._training.streaming import stream_for

    trained = load_table_model(model)
    options = trained._training_options(read_options(context))
    if trained._in_blocks:
        with stream_for(trained, data, options) as stream, printing_notes(stream):
            certificate = separatrix.verify(trained, stream)
    else:
        with printing_notes(trained._open(data, options)) as table:
            certificate = separatrix.verify(trained, table)
    print(text.as_json(asdict(certificate)) if as_json else certificate, flush=True)
    if certificate.status == "stopped":
        raise Exit(1)
