"""Fixtures for every part of the suite."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir() -> Path:
    """The folder of real data sets, which the project may not distribute."""
    folder = os.environ.get("SEPARATRIX_DATA")
    if not folder:
        pytest.skip("SEPARATRIX_DATA is not set")
    return Path(folder)
