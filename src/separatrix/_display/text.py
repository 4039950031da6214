"""Users' text made safe for a terminal, a spreadsheet or JSON."""

import json
import math
import re
from typing import Any

# Control characters, and the marks that reorder the text around them.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,]+([eE][+-]?\d+)?%?$|[+-]*$))")


def for_terminal(text: object) -> str:
    """Spell out control characters, so that they cannot move the cursor or set colours."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def as_json(value: Any) -> str:
    """Return strict JSON, which has no infinity: that is written as the string "inf"."""
    return json.dumps(_finite(value), indent=2, allow_nan=False)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value
