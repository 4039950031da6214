from typing import NamedTuple

import pytest

from separatrix import save, train
from separatrix._cli.app import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return Run(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def model(penguins, tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "penguins.sepx"
    save(train(penguins, "species", model="svm", tune=False), path)
    return path
