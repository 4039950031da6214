"""Arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

Data = Annotated[str, Argument(metavar="DATA", help="A CSV or LIBSVM file; - is standard input.")]
Model = Annotated[str, Argument(metavar="MODEL", help="A model file that train wrote.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

Sep = Annotated[
    str | None, Option(metavar="CHAR", help="The character between cells, or tab or space.")
]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1251.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row holds column names.")
]
Dates = Annotated[
    str | None, Option(metavar="dmy|mdy", help="The order of a date such as 01/02/2024.")
]
Na = Annotated[
    list[str] | None, Option(metavar="TEXT", help="A further spelling of a missing value.")
]
Categorical = Annotated[
    list[str] | None, Option(metavar="COL", help="Read this column as categories.")
]
Numeric = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Read this column as numbers, with any text in it missing."),
]
