"""The promise that a file saved by a release opens in every later one.

If one of these fails, mend the code or add a migration. Released files never change.
"""

import json
import re
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.preprocessing import MaxAbsScaler

import separatrix
from separatrix import ModelFileError, load, save, verify
from separatrix._formats.model_file import container, migrations
from separatrix._formats.model_file.schema import CLASSES
from separatrix._models.linear.logistic.model import LogisticModel
from separatrix._models.pipeline.model import as_fitted
from separatrix._models.registry import specs
from separatrix._operations.model_file import from_bytes
from separatrix._tables import cells
from separatrix._tasks.classification.evaluation import METRICS
from separatrix._tasks.evaluation import Metric
from separatrix._training.stored import StoredTableModel
from tests.storage.kept import FOLDER, NAMES, PATHS, answers, kept, migrated
from tests.storage.mutations import objects_in
from tests.storage.write_kept import write

SVC_FILE = (FOLDER / "svc.sepx").read_bytes()


def assert_answers(model, specimen):
    found = answers(model, specimen.given[0])
    for method, expected in specimen.answers.items():
        if np.array(expected).dtype.kind == "f":
            tol = 1e-5 if found[method].dtype == np.float32 else 1e-9
            np.testing.assert_allclose(found[method], expected, rtol=tol, atol=tol)
        else:
            assert repr(found[method].tolist()) == repr(expected)


def test_a_kept_file_answers_and_verifies_as_it_did(specimen):
    model = load(specimen.path)
    assert_answers(model, specimen)
    certificate = verify(model, *specimen.given)
    assert certificate.status == specimen.verified["status"] != "stopped"
    assert certificate.objective == pytest.approx(specimen.verified["objective"], 1e-8, 1e-12)


def test_a_kept_file_can_be_saved_again_and_always_as_the_same_bytes(specimen, tmp_path):
    save(model := load(specimen.path), tmp_path / "again.sepx")
    assert_answers(model, specimen)  # Using a model must leave no trace in its file.
    save(model, tmp_path / "twice.sepx")
    assert_answers(loaded := load(tmp_path / "again.sepx"), specimen)
    save(loaded, tmp_path / "thrice.sepx")
    assert len({path.read_bytes() for path in tmp_path.glob("*.sepx")}) == 1


def test_every_model_and_every_class_of_the_format_has_a_kept_file():
    models = (migrated(name)[0] for name in NAMES)
    classes = [StoredTableModel, *(spec.model for spec in specs().values())]  # declares them all
    assert set(classes) <= set(CLASSES.values())
    held = {name for model in models for name, _ in objects_in(model)}
    public = {name: getattr(separatrix, name) for name in separatrix.__all__}
    del public["AutoClassifier"], public["AutoRegressor"]  # Each is saved as its TableModel.
    assert held >= {k for k, v in public.items() if hasattr(v, "fit") or hasattr(v, "predict")}
    assert held == set(CLASSES)


def test_every_field_is_kept_with_a_value_and_every_flag_both_ways():
    seen = defaultdict(set)
    for each in NAMES:
        model, arrays = migrated(each)
        for name, fields in objects_in(model):
            for field, value in fields.items():
                tag, content = next(iter(value.items())) if isinstance(value, dict) else ("", value)
                empty = arrays[content].size == 0 if tag == "array" else content in (None, [], "")
                # The networks share one form, and all estimators one way to hold names.
                owner = "" if field == "feature_names" else name.replace("MLPClassifier", "MLP")
                if owner == "LogisticRegressionCV" and field in LogisticModel.__dataclass_fields__:
                    owner = "LogisticRegression"
                if owner == "ColumnWithSentinels" and field != "sentinels":
                    owner = "Column"
                kind = value if isinstance(value, bool) else None if empty else "full"
                seen[f"{owner.replace('MLPRegressor', 'MLP')}.{field}"].add(kind)
    lacking = {key for key, kinds in seen.items() if "full" not in kinds and len(kinds) < 2}
    assert lacking == {"ReadOptions.sheet"}  # It is stored as `sep` is, and needs a workbook.


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("generative")])
def test_kept_statistics_mean_what_they_did(name, tmp_path):
    specimen = kept(name, tmp_path)
    (X, y), model = specimen.given, load(specimen.path)
    whole = clone(model).fit(np.vstack([X, X[:7]]), np.append(y, y[:7]))
    model.partial_fit(X[:7], y[:7])
    np.testing.assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-9)
    assert model.certificate_.objective == pytest.approx(whole.certificate_.objective)


def test_a_kept_perceptron_goes_on_from_its_moments(tmp_path):
    specimen = kept("perceptron", tmp_path)
    X, y = specimen.given
    model, rows = load(specimen.path).partial_fit(X[:7], y[:7]), np.vstack([X, X[:7]])
    np.testing.assert_allclose(model._moments, [rows.mean(axis=0), rows.std(axis=0)])


@pytest.mark.parametrize("name", ["logistic_unpenalised", "logistic_multinomial"])
def test_kept_standard_errors_mean_what_they_did(name, tmp_path):
    specimen = kept(name, tmp_path)
    model = load(specimen.path)
    found, fresh = (
        each.summary(reference=model.classes_[-1]).to_frame()["std_error"]
        for each in (model, clone(model).fit(*specimen.given))
    )
    np.testing.assert_allclose(found, fresh, rtol=1e-3)


def test_the_kept_table_has_every_word_and_cycle_that_files_do_not_store(tmp_path):
    """A word that is lost changes the kept answers. One that is added must fail too."""
    specimen = kept("table_words", tmp_path)
    table = pl.read_csv(specimen.given[0], separator="\t", infer_schema=False).fill_null("")
    encoders = dict(
        zip(table.columns, load(specimen.path)._parts.predictor.preprocessor.encoders, strict=False)
    )
    assert set(encoders["category"].levels) == cells.OFTEN_MISSING
    assert set(table["category"]) - cells.OFTEN_MISSING == cells.FORMAT_1_MISSING
    rows = kept("table_declared", tmp_path).given[0].read_text("utf-8").partition("@data\n")[2]
    errors = {row.partition(",")[0] for row in rows.splitlines() if row[0] == "#"}
    assert errors == cells.MISSING - cells.FORMAT_1_MISSING
    assert {*table["word"], *table["letter"]} - {"0", "1", "Y"} == set(cells.TRUTH)
    assert {ord(c) for c in "".join(table["invisible"]) if not c.isascii()} == set(cells.INVISIBLE)
    assert encoders["day"].cycles == ["year", "week", "day"]


def test_a_metric_that_is_added_is_not_required_of_a_kept_file(monkeypatch):
    monkeypatch.setitem(METRICS, "brier", Metric("Brier score", "The squared error."))
    assert "brier" not in load(FOLDER / "table.sepx").report_["holdout"]


def test_the_manual_lists_every_field(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| ((?:`[A-Z]\w+`(?:, )?)+) \| (.*) \|$", page)
    listed = {}
    for names, fields in rows:
        for name in re.findall(r"\w+", names):
            listed.setdefault(name, set()).update(re.findall(r"`([a-z_0-9]+|Cs?)`", fields))
    common = {"params", "n_features", "feature_names", "certificate"}
    for each in NAMES:
        save(load(PATHS[each]), tmp_path / "m")
        for name, fields in objects_in(container.unpack((tmp_path / "m").read_bytes(), "").model):
            assert listed[name] == set(fields) - common, name


def test_the_writer_refuses_to_overwrite(tmp_path):
    shutil.copy(FOLDER / "logistic.sepx", tmp_path)
    with pytest.raises(SystemExit, match="never written again: logistic"):
        write(["dropout", "logistic"], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["logistic.sepx"]
    assert (tmp_path / "logistic.sepx").read_bytes() == (FOLDER / "logistic.sepx").read_bytes()


def test_a_newer_format_asks_for_an_upgrade_whatever_else_has_changed():
    document = json.dumps({"format": 99, "writer": "7.0"})
    header = json.dumps({"__metadata__": {"separatrix": document}, "w": {"dtype": "F4096"}})
    with pytest.raises(ModelFileError, match=r"format 99, from Separatrix '7.0'.*Upgrade"):
        from_bytes(len(header).to_bytes(8, "little") + header.encode(), "m.sepx")


@pytest.mark.parametrize("number", [0, -1, 1.0, True, "1", None])
def test_a_format_is_a_whole_number_from_one(number):
    model, arrays, _, writer = container.unpack(SVC_FILE, "")
    document = json.dumps({"format": number, "writer": writer, "model": model})
    with pytest.raises(ModelFileError, match="which format"):
        from_bytes(container.seal(document, arrays), "m.sepx")


@pytest.mark.parametrize(
    ("old", "new"), [('"SVC"', '"NuSVC"'), ('"shrinking"', '"nu"'), ('"scale"', '"median"')]
)
@pytest.mark.parametrize(("writer", "advice"), [("1000.0", "Upgrade"), ("0.0.9", "fresh copy")])
def test_only_what_a_later_release_added_asks_for_an_upgrade(old, new, writer, advice):
    model, arrays, _, _ = container.unpack(SVC_FILE, "")
    document = json.dumps({"format": 1, "writer": writer, "model": model}).replace(old, new)
    with pytest.raises(ModelFileError, match=rf"{new[1:-1]}.*{advice}"):
        from_bytes(container.seal(document, arrays), "m.sepx")


def test_a_parameter_newer_than_the_file_takes_its_default():
    model, arrays, _, _ = container.unpack(SVC_FILE, "")
    model["object"][1]["params"]["dict"].remove(["random_state", 0])
    assert from_bytes(container.pack(model, arrays), "m.sepx").random_state is None


def test_a_file_passes_through_the_migrations_after_its_own_format(monkeypatch, tmp_path):
    def shifting(by):
        def upgrade(node, arrays):
            arrays["model.intercept"] = 2 * arrays["model.intercept"] + by
            return node

        return upgrade

    path = kept("logistic", tmp_path).path
    intercept = load(path).intercept_
    monkeypatch.setattr(migrations, "UPGRADES", [*migrations.UPGRADES, shifting(1)])
    save(load(path), tmp_path / "newer.sepx")
    migrations.UPGRADES.append(shifting(5))
    for each in (path, tmp_path / "newer.sepx"):
        np.testing.assert_array_equal(load(each).intercept_, 2 * (2 * intercept + 1) + 5)


def test_an_option_that_scikit_learn_lacks_asks_for_an_upgrade_unless_it_is_off():
    fitted = as_fitted(MaxAbsScaler().fit([[2.0]]))
    off, on = (replace(fitted, params={"later": value}) for value in (False, True))
    assert off.to_estimator().transform([[1.0]]).tolist() == [[0.5]]
    with pytest.raises(ModelFileError, match="Upgrade scikit-learn"):
        on.to_estimator()
