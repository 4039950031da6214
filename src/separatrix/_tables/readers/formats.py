"""Which of the reading options each format has a use for."""

from typing import Literal, TypeAlias

from separatrix._core.errors import ParameterError
from separatrix._tables.table import Earlier, ReadOptions

Format: TypeAlias = Literal[
    "delimited text", "a workbook", "Parquet", "JSON", "ARFF", "LIBSVM", "a frame"
]

# Options about the values of cells, such as --na, are for every format.
_USERS: dict[str, tuple[Format, ...]] = {
    "sep": ("delimited text",),
    "encoding": ("delimited text", "JSON", "ARFF", "LIBSVM"),
    "sheet": ("a workbook",),
    "header": ("delimited text", "a workbook", "Parquet", "JSON", "ARFF", "a frame"),
    "no-header": ("delimited text", "a workbook", "LIBSVM"),
}


def check_options(form: Format, source: str, options: ReadOptions, earlier: Earlier) -> list[str]:
    """Refuse an option that cannot apply. For a later table, return a note instead.

    That table may come with the options of training, which were for a file of another format.
    """
    given = [name for name in ("sep", "encoding", "sheet") if getattr(options, name) is not None]
    if options.header is not None:
        given.append("header" if options.header else "no-header")
    idle = [name for name in given if form not in _USERS[name]]
    notes = [f"{source} is {form}, to which --{name} does not apply." for name in idle]
    if notes and earlier == Earlier():
        raise ParameterError(f"{notes[0]} Leave it out.")
    return notes
