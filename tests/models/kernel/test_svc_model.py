"""The fitted model predicts on its own, as its estimator does."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from separatrix import SVC
from tests.helpers import blobs, sparse_blobs

PREDICT = """
import pickle, sys
cases = pickle.load(sys.stdin.buffer)
scores = [(model.scores(X), model.shifted_logits(X)) for model, X in cases]
assert not {"sklearn", "numba"} & sys.modules.keys()
pickle.dump(scores, sys.stdout.buffer)
"""


@pytest.mark.parametrize("classes", [2, 4])
def test_a_small_table_needs_neither_scikit_learn_nor_numba(classes):
    fits = [
        (SVC(kernel=kernel).fit(X, y[::-1]), X)
        for X, y in (blobs(80, classes), sparse_blobs(80, classes))
        for kernel in ("rbf", "laplacian", "poly", "linear")
    ]
    cases = pickle.dumps([(svc._model, X) for svc, X in fits])
    done = subprocess.run([sys.executable, "-c", PREDICT], input=cases, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    for (svc, X), (scores, shifted_logits) in zip(fits, pickle.loads(done.stdout), strict=True):
        assert_allclose(np.squeeze(scores), svc.decision_function(X), rtol=0, atol=1e-11)
        assert_array_equal(svc.classes_[shifted_logits.argmax(axis=1)], svc.predict(X))
