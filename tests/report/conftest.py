import numpy as np
import polars as pl
import pytest

from tests.report.pages import AWKWARD, page_of


@pytest.fixture(scope="session")
def awkward_page(tmp_path_factory):
    """A page whose file, target, columns, classes and cells all have names that look like code."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=200)
    columns = {name: y + rng.normal(size=200) for name in AWKWARD[:2]}
    columns[AWKWARD[2]] = np.array(AWKWARD)[(y + rng.integers(2, size=200)) % 4]
    columns["<i>" + "long" * 60] = np.ones(200)
    columns["back\u202ewards"] = rng.normal(size=200)
    path = tmp_path_factory.mktemp("private") / "a&amp;b.csv"
    pl.DataFrame({**columns, AWKWARD[3]: np.array(AWKWARD)[y]}).write_csv(path)
    return page_of(path, AWKWARD[3])
