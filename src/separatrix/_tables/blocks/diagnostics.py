"""The notes, warnings and decisions that come from reading some blocks of a table.

Each block infers its decimal mark, date order and units from its own cells. If all blocks decide
alike, reading the table whole would have given the same result. Otherwise the table is refused.
"""

from dataclasses import dataclass, field

from separatrix._core.errors import DataError
from separatrix._tables.columns.number_formats import detected_decimal_marks
from separatrix._tables.table import CountedMessage, Table, quoted

_ADVICE = {
    "decimal mark": "Give --decimal . or --decimal , and write the numbers alike.",
    "date order": "Give --dates dmy or --dates mdy, and write the dates alike.",
    "unit": "Write the whole column in one unit.",
    "currency": "Write the whole column in one currency.",
    "total": "If the last row is a total, remove it; if it is data, move it up.",
}
_MAX_MESSAGES = 100

# (file, column, what was decided). The file is "" if all the files of a folder must agree.
Question = tuple[str, str, str]


@dataclass
class Diagnostics:
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Each answer that was given, and the first block that gave it.
    answers: dict[Question, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def on(cls, table: Table, in_folder: bool) -> "Diagnostics":
        found = cls(list(table.notes), list(table.memo["warnings"]))
        if "decisions" in table.memo and len(table.positions):
            block = f"{table.unit}s {table.positions[0]} to {table.positions[-1]}"
            block += f" of {table.source}" * in_folder
            shown = {("", "shown", mark) for mark in detected_decimal_marks(table)}
            for column, what, answer in sorted(table.memo["decisions"] | shown):
                file = table.source if what == "total" else ""  # Each file may have a total.
                found.answers.setdefault((file, column, what), {})[answer] = block
        return found

    def merged(self, other: "Diagnostics") -> "Diagnostics":
        answers = dict(self.answers)
        for question, given in other.answers.items():
            answers[question] = given | answers.get(question, {})
        notes, warnings = (
            _merge_messages(self.notes, other.notes),
            _merge_messages(self.warnings, other.warnings),
        )
        return Diagnostics(notes, warnings, answers)

    def check_consistent(self, source: str) -> None:
        for (file, column, what), given in self.answers.items():
            if what == "guess":  # A guessed mark holds only if no block shows the other.
                what, shown = "decimal mark", self.answers.get(("", "", "shown"), {})
                given = given | {mark: shown[mark] for mark in shown if mark not in given}
            if what in _ADVICE and len(given) > 1:
                (one, here), (other, there), *_ = sorted(given.items())
                where = file or f"{source}, column {quoted(column)}"
                raise DataError(
                    f"{where} is read in blocks, which disagree about the {what}: {quoted(one)} by"
                    f" {here}, and {quoted(other)} by {there}. {_ADVICE[what]}"
                )


def _merge_messages(first: list[str], second: list[str]) -> list[str]:
    """Drop repeated messages, and add up their counts."""
    messages: dict[object, str] = {}
    for text in first + second:
        key = text.merge_key if isinstance(text, CountedMessage) else text
        earlier = messages.get(key)
        if isinstance(earlier, CountedMessage) and isinstance(text, CountedMessage):
            text = earlier.merged(text)
        messages[key] = text
    return list(messages.values())[:_MAX_MESSAGES]
