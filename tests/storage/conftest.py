import pytest

from tests.storage.kept import NAMES, kept


@pytest.fixture(params=NAMES)
def specimen(request, tmp_path):
    """Each kept model in turn: every estimator, each basis, and each kind of table."""
    return kept(request.param, tmp_path)
