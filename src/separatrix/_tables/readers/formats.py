"""Which reading options apply to each format."""

from typing import Literal, TypeAlias

from separatrix._core.errors import ParameterError
from separatrix._tables.table import ReadOptions, TrainingHints

Format: TypeAlias = Literal[
    "delimited text", "a workbook", "Parquet", "JSON", "ARFF", "LIBSVM", "a frame"
]

# Options about the values of cells, such as --na, are for every format.
_APPLIES_TO: dict[str, tuple[Format, ...]] = {
    "sep": ("delimited text",),
    "encoding": ("delimited text", "JSON", "ARFF", "LIBSVM"),
    "sheet": ("a workbook",),
    "header": ("delimited text", "a workbook", "Parquet", "JSON", "ARFF", "a frame"),
    "no-header": ("delimited text", "a workbook", "LIBSVM"),
}


def check_options(
    file_format: Format, source: str, options: ReadOptions, earlier: TrainingHints
) -> list[str]:
    """Refuse an option that does not apply. For a table that a trained model reads, return a note.

    In that case the option may be left from training on a file of another format.
    """
    given = [name for name in ("sep", "encoding", "sheet") if getattr(options, name) is not None]
    if options.header is not None:
        given.append("header" if options.header else "no-header")
    unused = [name for name in given if file_format not in _APPLIES_TO[name]]
    notes = [f"{source} is {file_format}, to which --{name} does not apply." for name in unused]
    if notes and earlier == TrainingHints():
        raise ParameterError(f"{notes[0]} Leave it out.")
    return notes
