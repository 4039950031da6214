from importlib.metadata import version

import pytest

from docs.command_reference import PAGE, reference

PINNED = (PAGE.parent.parent / "constraints.txt").read_text("utf-8").split()


@pytest.mark.skipif(
    f"typer=={version('typer')}" not in PINNED, reason="the page has the pinned Typer's layout"
)
@pytest.mark.parametrize("columns", ["50", "200"])
def test_the_reference_is_what_help_prints(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    advice = f"docs/{PAGE.name} is stale. Regenerate it: python docs/command_reference.py"
    assert PAGE.read_text("utf-8") == reference(), advice
