"""Every public name has a NumPy-style docstring with an example, which pytest runs as a doctest."""

import dataclasses
import doctest
import inspect
import re

import pytest
from sklearn.base import BaseEstimator

import separatrix
from separatrix import plot

PUBLIC = {
    **dict.fromkeys((*separatrix.__all__, "plot"), separatrix),
    **dict.fromkeys(plot.__all__, plot),
}
ORDER = ["Parameters", "Attributes", "Returns", "Raises", "Warns", "See Also", "Notes", "Examples"]


def names_in(section):
    """Return the names that head the entries, as in "a, b : int"."""
    heads = re.findall(r"^(\S.*?)(?: : .*)?$", section, re.M)
    return {name.strip("* ") for head in heads for name in head.split(",")}


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring(name):
    thing = getattr(PUBLIC[name], name)
    summary, *rest = re.split(r"^(.+)\n-{3,}$", inspect.cleandoc(thing.__doc__ or ""), flags=re.M)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    assert summary.split("\n\n")[0].strip().endswith(".")
    assert list(sections) == [title for title in ORDER if title in sections]

    examples = doctest.DocTestParser().get_examples(sections.get("Examples", ""))
    assert any(example.want for example in examples), "No example shows a result."
    assert not any(example.options.get(doctest.SKIP) for example in examples)

    if dataclasses.is_dataclass(thing):
        assert names_in(sections["Attributes"]) == {f.name for f in dataclasses.fields(thing)}
    elif inspect.isfunction(thing) or (inspect.isclass(thing) and issubclass(thing, BaseEstimator)):
        assert names_in(sections["Parameters"]) == set(inspect.signature(thing).parameters)
