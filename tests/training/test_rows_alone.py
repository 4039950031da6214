"""Other rows may get a row refused, but never change what it means."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

from separatrix import DataError, train
from separatrix._tables.table import ReadOptions, Table

pytestmark = pytest.mark.filterwarnings("ignore::separatrix.DataWarning")

MARKS = ["1.234", "1,234", "2.5", "2,5", "1.234,5", "1,234.5", "1.234e2", "7", "0", "-"]
UNITS = ["5", "0", "5 kg", "6 lb", "$7", "€8", "9%", "9:30", "9:30 or so", "yes", "N", "F", "x"]
DATES = ["01/02/2024", "25/02/2024", "02/25/2024", "03/03/2024", "2024-04-05", "none"]
# The cells of training, and those of later tables.
CASES = {
    "codes and blanks": (["EU", "AS", None], ["NA", "na", "EU", "AS", "OC", "Asia", "-", None]),
    "NA a code": (["EU", "AS", "NA"], ["NA", "na", "EU", "AS", "OC", "Asia", "-", None]),
    "whole": (["1", "2", "3000"], MARKS + UNITS),
    "point": (["1.5", "2.5", "3000.5"], MARKS),
    "comma": (["1,5", "2,5", "3000,5"], MARKS),
    "kg": (["1 kg", "2 kg", "30 kg"], UNITS),
    "dollars": (["$1", "2", "30"], UNITS),
    "percent": (["1%", "2%", "30%"], UNITS),
    "times": (["1:00", "2:00", "23:00"], UNITS),
    "yes and no": (["yes", "no", "Y"], UNITS),
    "dmy": (["25/01/2024", "01/06/2024", "30/12/2024"], DATES),
    "mdy": (["01/25/2024", "06/01/2024", "12/30/2024"], DATES),
    "year first": (["2024-01-25", "2024-06-01", "2024-12-30"], DATES),
}
NUMERIC = list(CASES)[2:10]


def fit(cells, **flags):
    table = {"x": cells * 10, "y": ["a", "b", "b"] * 10}
    return train(table, "y", model="logistic", tune=False, holdout=0, **flags)


def features(model, cells, separator, beside=None):
    """Return all that the estimator is told of each row, or else the refusal."""
    frame = pl.DataFrame({"x": pl.Series(cells, dtype=pl.String), "other": beside})
    table = Table("t", frame, ReadOptions(), np.arange(len(cells)), separator=separator)
    try:
        return model._parts.predictor.preprocessor.transform(
            model._parts.schema.read_features(table)
        )
    except DataError as error:
        return str(error)


@pytest.mark.parametrize(
    ("name", "numeric"), [*((name, ()) for name in CASES), *((name, "x") for name in NUMERIC)]
)
def test_a_row_means_in_any_batch_what_it_means_alone(name, numeric):
    trained, later = CASES[name]
    model, rng, compared = fit(trained, numeric=numeric), np.random.default_rng(0), 0
    for separator in (",", ";", None) if "1,234" in later else (",",):
        alone = cache(lambda row, sep=separator: features(model, [later[row]], sep))
        for _ in range(8 if "1,234" in later else 16):
            rows = rng.choice(rng.choice(len(later), 3), 3)
            beside = [None, None, "0.5", "0,5"][rng.integers(4)]
            batch = features(model, [later[row] for row in rows], separator, beside)
            for k, row in enumerate(rows):
                found = alone(row), batch
                if refusals := [each for each in found if isinstance(each, str)]:
                    assert all("column 'x'" in each and "--" in each for each in refusals)
                else:
                    assert batch[k].tolist() == alone(row)[0].tolist(), (rows, separator, beside)
                    compared += 1
    assert compared >= 5


def test_cells_that_would_each_take_another_mark_do_not_pass_together():
    model = fit(CASES["comma"][0], numeric="x")
    assert "--decimal" in features(model, ["1.234", "1,234"], ",")
    assert features(model, ["2,5", "2.5"], ";")[0] == features(model, ["2,5"], ";")[0]


def test_bare_zeros_do_not_outvote_a_unit():
    model = fit(CASES["kg"][0], numeric="x")
    assert features(model, ["5 kg", "0", "0"], ",")[0] == features(model, ["5 kg"], ",")[0]


def test_na_stays_missing_among_codes_if_training_had_no_such_code():
    model = fit(["EU", "AS", None])
    found = model.predict_proba({"x": ["NA", "EU", "AS", None]})
    np.testing.assert_array_equal(found[0], found[3])


@pytest.mark.parametrize(
    ("name", "flags", "cells", "message"),
    [
        ("comma", {}, ["1.234", "2.5"], "'1.234'.*mark '.' where training had ','.*--decimal"),
        ("point", {}, ["1,234", "2,5"], "'1,234'.*mark ',' where training had '.'.*--decimal"),
        ("dmy", {}, DATES[:3:2], "'01/02/2024'.*order mdy where training had dmy.*--dates"),
        ("kg", {"numeric": "x"}, ["6 lb"], "the unit 'lb'.*numbers, or text that --numeric"),
        ("point", {"numeric": "x"}, ["2,5"], "the decimal mark ','.*--decimal"),
    ],
)
def test_a_refusal_names_the_two_readings(name, flags, cells, message):
    with pytest.raises(DataError, match=message):
        fit(CASES[name][0], **flags).predict({"x": cells})


@pytest.mark.parametrize(
    ("name", "cells", "separator", "same"),
    [
        ("point", ["1,234", "0,5"], ";", ["1.2340", "0.5"]),
        ("comma", ["1.234", "0.5"], ",", ["1,2340", "0,5"]),
        ("dmy", ["02/25/2024", "03/03/2024"], ",", ["2024-02-25", "2024-03-03"]),
    ],
)
def test_a_file_that_leaves_no_doubt_may_differ_from_training(name, cells, separator, same):
    model = fit(CASES[name][0])
    assert features(model, cells, separator).tolist() == features(model, same, None).tolist()


@pytest.mark.parametrize("frame", [dict, pd.DataFrame])
def test_a_number_among_text_keeps_its_value(frame):
    model = fit(CASES["comma"][0])
    found = model.predict_proba(frame({"x": [1.234, "NA"]}))
    np.testing.assert_allclose(found[:1], model.predict_proba({"x": [1.234]}))
