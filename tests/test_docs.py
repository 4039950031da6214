"""The manual's code runs as it stands, its links lead somewhere, and its lists are whole."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import pytest

import separatrix
from separatrix._cli.app import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)(```+|~~~+)([^\n]*)\n(.*?)^\1\2 *$", re.S | re.M)
SHELLS = ("sh", "bash")
# The only excuses for a block, each with what such a block must hold.
EXCUSES = {"install": r"\binstall\b", "make": r"(?m)^make\b", "remote cluster": r"(?i)://|dask|ssh"}


class Block(NamedTuple):
    line: int  # of its fence
    language: str
    code: str
    excuse: str | None


def blocks_of(text):
    for found in FENCE.finditer(text):
        above = text[: found.start()].splitlines()
        excuse = re.fullmatch(r" *<!-- not run: (.*) -->", above[-1] if above else "")
        code = re.sub(f"(?m)^{found[1]}", "", found[4])
        yield Block(len(above) + 1, found[3].strip(), code, excuse and excuse[1])


def run(text, name):
    """Run a page's blocks in order. Its Python blocks share their names."""
    names = {"__name__": "__main__"}
    for line, language, code, excuse in blocks_of(text):
        place = f"{name}:{line}"
        if excuse is not None:
            assert excuse in EXCUSES, f"{place}: the only excuses are {list(EXCUSES)}"
            assert re.search(EXCUSES[excuse], code), f"{place}: this is no {excuse} command"
            hides = excuse != "remote cluster" and re.search(r"(?m)^separatrix\b", code)
            assert not hides, f"{place}: give the separatrix commands a block of their own"
        elif language == "python":
            exec(compile("\n" * line + code, name, "exec"), names)
        elif language in SHELLS:
            # Running one of these would change the environment of the tests.
            assert not re.search(r"(?m)\bpip3? install\b|^make\b", code), (
                f"{place}: mark as not run"
            )
            assert shell_status(code) == 0, f"{place}: a command failed"
        else:
            assert language == "text", f"{place}: mark the block as python, sh or text"


def shell_status(code):
    """Run a script. One of plain `separatrix` commands needs no process, which saves seconds."""
    lines = [line for line in code.replace("\\\n", " ").splitlines() if line.strip()]
    if not all(re.fullmatch(r"(separatrix [^|&;<>$`*?~(){}#]*)?(#.*)?", line) for line in lines):
        path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        script = ["bash", "-euo", "pipefail", "-c", code]
        return subprocess.run(script, env={**os.environ, "PATH": path}, check=False).returncode
    for words in filter(None, (shlex.split(line, comments=True) for line in lines)):
        with pytest.raises(SystemExit) as ending:
            main(words[1:])
        if ending.value.code:
            return ending.value.code
    return 0


@pytest.fixture
def folder(penguins, tmp_path, monkeypatch):
    """Work in a folder that holds only examples/penguins.csv, with no window."""
    (tmp_path / "examples").mkdir()
    shutil.copy(penguins, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: None)
    yield
    plt.close("all")


@pytest.mark.usefixtures("folder")
@pytest.mark.filterwarnings("ignore::separatrix.DataWarning")  # Some examples show one.
@pytest.mark.parametrize(
    "page", [page for page in PAGES if FENCE.search(page.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_code_runs(page):
    run(page.read_text("utf-8"), str(page))


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1. Then:\n\n   ```python\n   assert False, 'indented'\n   ```", "indented"),
        ("```sh\nseparatrix --version  # fine\nseparatrix inspect absent.csv\n```", "failed"),
        ("```sh\nfalse | cat\ntrue\n```", "failed"),
        ("```\nseparatrix --version\n```", "mark the block"),
        ("<!-- not run: slow -->\n```sh\ntrue\n```", "the only excuses"),
        ("<!-- not run: make -->\n```sh\nseparatrix train\n```", "no make command"),
        ("<!-- not run: make -->\n```sh\nmake\nseparatrix train\n```", "of their own"),
        ("```sh\nmake demo\n```", "mark as not run"),
    ],
)
def test_a_bad_block_fails(text, words):
    with pytest.raises(AssertionError, match=words):
        run(text, "page")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text("utf-8")), re.M)
    return [re.sub(r"\]\(.*?\)|[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_links_resolve():
    links = [
        (page, page.parent / path if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8"))
    ]
    assert links
    assert [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ] == []


def test_the_manual_names_every_public_name():
    pages = (ROOT / "docs" / name for name in ("python.md", "choosing.md"))
    text = "".join(page.read_text("utf-8") for page in pages)
    assert [name for name in separatrix.__all__ if f"`{name}`" not in text] == []


@pytest.mark.parametrize(
    "theirs",
    [
        getattr(import_module(f"sklearn.{module}"), name)
        for module in ("kernel_ridge", "linear_model", "neural_network", "svm")
        for name in getattr(separatrix, module).__all__
    ],
)
def test_added_arguments_and_other_defaults_are_listed(theirs):
    page = (ROOT / "docs" / "from-scikit-learn.md").read_text("utf-8")
    pattern = rf"(Every estimator|[^\n]*\b{theirs.__name__}\b)"
    listed = "".join(part for part in page.split("\n## ")[1:] if re.match(pattern, part))
    ours, their = getattr(separatrix, theirs.__name__)().get_params(), theirs().get_params()
    # Between its versions, scikit-learn marks in these ways the defaults that it is changing.
    differing = [name for name in ours if their.get(name, ...) != ours[name]]
    marks = ("deprecated", "warn")
    differing = [
        name for name in differing if their.get(name) not in marks and ours[name] not in marks
    ]
    assert [name for name in differing if not re.search(f"`{name}[`=]", listed)] == []
