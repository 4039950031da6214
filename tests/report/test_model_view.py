import json

import numpy as np
import polars as pl

from separatrix import LeastSquaresClassifier, LogisticRegression
from separatrix._report.model import model_json, model_view
from tests.helpers import blobs


def test_columns_are_counted_and_no_names_are_made_up():
    X, y = blobs(columns=2)
    for given, names in ((X, []), (pl.DataFrame(X, ["a", "b"], orient="row"), ["a", "b"])):
        model = LeastSquaresClassifier().fit(given, y)
        found = json.loads(model_json(model))
        assert (found["features"], list(found["columns"])) == (2, names)
        assert ("Read as" in model_view(model)) == bool(names)


def test_the_reference_is_a_class_that_has_weight():
    X, y = blobs(200, classes=4, distance=1)
    model = LogisticRegression(C=np.inf).fit(X, y, sample_weight=y > 0)
    table = json.loads(model_json(model))["coefficients"]
    assert (table["reference"], {row["class"] for row in table["by_term"]}) == (1, {2, 3})
