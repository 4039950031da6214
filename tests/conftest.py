"""Fixtures for every part of the suite."""

import os
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_is_heard():
    """A run that was started in the background inherits an order to ignore it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir() -> Path:
    """The folder of real data sets, which the project may not distribute."""
    folder = os.environ.get("SEPARATRIX_DATA")
    if not folder:
        pytest.skip("SEPARATRIX_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def penguins() -> Path:
    return Path(__file__).parent.parent / "examples" / "penguins.csv"


@pytest.fixture
def write(tmp_path):
    """Return a function that writes text or bytes, untranslated, to a new file."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
