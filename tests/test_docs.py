"""The manual's Python runs as it stands, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))


@pytest.mark.filterwarnings("ignore::separatrix.DataWarning")  # Some examples show one.
@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.stem)
def test_code_runs(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(compile(code_of(page), str(page), "exec"), {})


def test_links_resolve():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not (link[0].parent / link[1]).exists()] == []
