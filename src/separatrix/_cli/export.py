"""separatrix export"""

from typing import Annotated

from typer import Argument

from separatrix._cli.options import flag
from separatrix._cli.shared import check_output, say


def export(
    model: Annotated[str, Argument(metavar="MODEL", help="A model file that train or save wrote.")],
    out: Annotated[str, flag("FILE.onnx", "The file to write.")],
) -> None:
    """Write a model as ONNX, to run it without Separatrix."""
    check_output(out, "--out", model)

    import separatrix
    from separatrix._formats.files import atomic_write

    data = separatrix.to_onnx(separatrix.load(model)).SerializeToString()
    with atomic_write(out) as stream:
        stream.write(data)
    say("Saved", out)
