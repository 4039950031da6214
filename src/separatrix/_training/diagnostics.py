"""What a user should know before trusting a score."""

import re
import warnings

import numpy as np

from separatrix._core.errors import DataWarning
from separatrix._tables.columns.category import CategoryColumn
from separatrix._tables.table import counted, listing
from separatrix._training.schema import Examples, Schema
from separatrix._training.importance import giveaways
from separatrix._training.procedure import Result


def _warn(text: str) -> None:
    warnings.warn(text, DataWarning, stacklevel=4)


def warn_of_columns(examples: Examples, schema: Schema, seed: int) -> None:
    labels = [str(label) for label in schema.classes.tolist()]
    if sum(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", label) is not None for label in labels) > 20:
        _warn(
            f"Column {schema.target!r} looks like measurements, and each of its {len(labels)}"
            " values is taken as a class. Check --target, or group the values into bands."
        )
    if leaks := giveaways(examples, seed):
        _warn(
            f"A single column gives the answer away: {listing(list(leaks), 5)} alone is about"
            f" {max(leaks.values()):.0%} right. If it is not known until the label is, --drop it."
        )


def warn_of_shared_rows(trained: Examples, tested: Examples) -> None:
    # Rows that repeat within training will repeat in any fair test too.
    known, counts = np.unique(trained.data.row_digests(), return_counts=True)
    seen = np.isin(tested.data.row_digests(), known)
    if seen.sum() >= 5 and seen.mean() > counts[counts > 1].sum() / len(trained) + 0.2:
        _warn(
            f"{seen.mean():.0%} of the test table's rows are in the training table too, so the"
            " score is too good. Remove them from one, or leave out --test."
        )


def warn_of_shared_groups(trained: CategoryColumn, tested: CategoryColumn) -> None:
    if shared := sorted(set(trained.levels) & set(tested.levels)):
        _warn(
            f"The test table shares {counted(len(shared), 'group')} with the training table, so"
            f" the score is too good: {listing(shared, 5)}. Remove them from one, or leave out"
            " --test."
        )


def notes_on(result: Result, schema: Schema, wants_score: bool) -> list[str]:
    """Say what was not tuned or not scored."""
    notes = []
    if not result.choice.is_tested:
        notes.append(
            "Cross-validation gave no result, for lack of time, rows or a fit that worked. So the"
            " settings are not tuned, and the probabilities may be far out."
        )
    if result.failure is not None:
        notes.append(
            "There is no score, as the model fits all the rows but not the part that is left when"
            f" some are held out. Of that part alone: {result.failure}"
        )
    elif result.outcome is None:
        if wants_score:
            notes.append(
                "There are too few rows, groups or times to hold any out, so there is no score."
            )
    elif unscored := schema.classes[result.outcome.class_rows() == 0].tolist():
        notes.append(f"The score leaves out classes that had no row to test: {listing(unscored)}.")
    return notes
