"""The `separatrix` command, run inside a measured process."""

from contextlib import redirect_stderr, redirect_stdout
from io import StringIO


def command(*arguments: object) -> str:
    """Return the command's standard output, or raise `RuntimeError` with its complaint."""
    from separatrix._cli.app import main

    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        try:
            main(list(map(str, arguments)))
        except SystemExit as ending:
            if ending.code:
                raise RuntimeError(f"exit status {ending.code}: {err.getvalue()}") from None
    return out.getvalue()
