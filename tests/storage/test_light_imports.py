"""Loading a table model and predicting a few rows must not wait for scikit-learn or Numba."""

import json
import subprocess
import sys

import pytest

import separatrix
from separatrix._models.registry import trainable_models

QUICK = {"rbm": {"n_iter": 1}, "boltzmann": {"n_iter": 1, "method": "pcd"}, "mlp": {"max_iter": 2}}
SCRIPT = """
import json, sys
import separatrix
from separatrix._cli.app import main

table, *paths = sys.argv[1:]
found = {path: separatrix.load(path).predict(table).tolist() for path in paths}
sys.argv = ["separatrix", "predict", paths[0], table, "--out", paths[0] + ".csv"]
try:
    main()
finally:
    print(json.dumps([found, sorted({"sklearn", "numba"} & set(sys.modules))]))
"""


def test_the_command_starts_without_the_slow_parts_of_scipy():
    # In older versions of SciPy, `sparse` itself loads `linalg`.
    script = "import sys, scipy.sparse; before = set(sys.modules)\n"
    script += "import separatrix._training.streaming; print(*set(sys.modules) - before)"
    found = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not {"scipy.linalg", "scipy.special", "asyncio"} & set(found.stdout.split())


def test_every_model_predicts_without_them(penguins, tmp_path):
    runs = [{"model": name} for name in trainable_models("classification")]
    runs += [{"model": "logistic", "basis": basis} for basis in ("poly:2", "spline:4", "rbf:20")]
    runs += [{"model": name, "target": "body_mass_g"} for name in trainable_models("regression")]
    expected = {}
    for k, arguments in enumerate(runs):
        arguments = {"target": "species", "tune": False, "holdout": 0, **arguments}
        model = separatrix.train(penguins, params=QUICK.get(arguments["model"]), **arguments)
        separatrix.save(model, path := str(tmp_path / f"{k}.sepx"))
        expected[path] = pytest.approx(model.predict(penguins).tolist())
    command = [sys.executable, "-c", SCRIPT, str(penguins), *expected]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert json.loads(printed) == [expected, []]
