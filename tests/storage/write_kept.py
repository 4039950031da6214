"""Write the model files that every later release must open, each with what it should answer.

    python -m tests.storage.write_kept [NAME]...

A released file is never written again, so this refuses to overwrite. With no name it writes those
that are missing. They go in the folder of the present format.
"""

import json
import sys
import tempfile
from contextlib import chdir
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

import separatrix as sx
from separatrix._core.preprocessing import Preprocessing
from separatrix._formats.model_file.migrations import current_format
from separatrix._models.pipeline.bases import Splines
from separatrix._models.registry import specs, trainable_models
from separatrix._runtime.monitor import OutOfTime
from separatrix._tables.blocks.partitions import ReadArguments
from separatrix._tables.blocks.stream import open_stream
from separatrix._tables.table import ReadOptions
from separatrix._training.procedure import Procedure
from tests.storage.kept import FOLDER, NAMES, answers, arguments
from tests.storage.kept_data import (
    AMOUNTS,
    CSV,
    CURVE,
    DENSE_LIBSVM,
    FAMILIES,
    FLAGS,
    GAPS,
    LIBSVM,
    MIXED,
    NUMBERS,
    OVERLAPPING,
    PLAIN,
    PRICES,
    RECORDS,
    SENTINELS,
    SHARES,
    SPARSE,
    THREE,
    TWO,
    UNIT,
    X,
    Y,
    claims_table,
    declared_table,
    headless_table,
    shops_table,
    words_table,
)

PRESENT = FOLDER.with_name(f"format_{current_format()}")


def _trained_short_of_time(path):
    with patch.object(Procedure, "_require_time", side_effect=OutOfTime):
        return sx.train(path, "z", model="ridge", holdout=0.3)


def _trained_on_logs(path):
    params = {"hidden_layer_sizes": 2, "activation": "identity", "solver": "lbfgs", "alpha": 0.01}
    return sx.train(path, "y", model="mlp", params=params, metric="poisson", holdout=0.25)


def _by_columns():
    filled = SimpleImputer(missing_values="?", strategy="constant", fill_value="none")
    encoded = OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=2, drop="first")
    parts = [
        ("size", make_pipeline(SimpleImputer(add_indicator=True), RobustScaler()), ["size"]),
        ("town", make_pipeline(filled, encoded), ["town"]),
        ("note", "drop", ["note"]),
        ("price", MinMaxScaler(), ["price"]),
    ]
    return ColumnTransformer(parts, remainder="passthrough", sparse_threshold=0)


def _sparsified(model):
    return lambda X, y: model.fit(X, y).sparsify()


def _trained_on_ranks(path):
    """Only the search picks ranks, and it might pick another model."""
    spec = trainable_models("classification")["logistic"]
    space = replace(spec.search, preprocessing=lambda _: Preprocessing("ranks", drop_first=True))
    with patch.dict(specs(), {spec.name: replace(spec, search=space)}):
        return sx.train(path, 5, model="logistic", class_weight="balanced", holdout=0.25, **FLAGS)


def _trained(target, **options):
    return lambda path: sx.train(path, target, tune=False, **options)


def _trained_in_blocks(path, model="linear-svm", **options):
    with open_stream(str(path), ReadArguments(ReadOptions(), ["y"])) as stream:
        return sx.train(stream, "y", model=model, tune=False, holdout=0, **options)


def _specimens():
    seeded, machine = {"random_state": 0}, {"n_iter": 3, "batch_size": 4, "random_state": 0}
    weightless, unit = {"class_weight": {1: 0.0}}, {"model": "rbm", "holdout": 0}
    unit["params"] = {"n_components": 2, "n_iter": 3}
    shops = {"text": "said", "holdout": 0}
    gram = {"X": (X[:9] @ X[:9].T).round(4).tolist(), "y": Y[:9].tolist()}
    return {
        "svc": (sx.SVC(class_weight={"b": 2.0}, probability=True, **seeded), THREE),
        "svc_hard_poly": (sx.SVC(C=np.inf, kernel="poly", coef0=1.0), {**TWO, "as": "frame"}),
        "svc_sparse_linear": (sx.SVC(kernel="linear"), SPARSE),
        "svc_sparse_laplacian": (sx.SVC(kernel="laplacian"), SPARSE),
        "svc_precomputed": (sx.SVC(kernel="precomputed"), gram),
        "svc_sigmoid": (sx.SVC(kernel="sigmoid", coef0=-0.5), {**TWO, "labels": "M8[ns]"}),
        "linear_svc": (sx.LinearSVC(), THREE),
        "logistic": (sx.LogisticRegression(), THREE),
        "logistic_unpenalised": (sx.LogisticRegression(C=np.inf), TWO),
        "logistic_multinomial": (sx.LogisticRegression(C=np.inf), OVERLAPPING),
        "logistic_sparse": (_sparsified(sx.LogisticRegression(l1_ratio=1, **weightless)), SPARSE),
        "least_squares": (sx.LeastSquaresClassifier(alpha=0.1), THREE),
        "generative": (sx.GenerativeClassifier(covariance="per-class"), THREE),
        "generative_mixed": (
            sx.GenerativeClassifier(family=FAMILIES, diagonal=True),
            {"X": MIXED, "y": Y.tolist(), "as": "objects"},
        ),
        "generative_missing": (
            sx.GenerativeClassifier(
                family=["gaussian", *FAMILIES[1:3], "gaussian", *FAMILIES[4:]],
                shrinkage="auto",
                priors=np.array([0.5, 0.25, 0.25]),
            ),
            {"X": GAPS, "y": Y.tolist(), "as": "objects"},
        ),
        "perceptron": (sx.Perceptron(max_iter=3), THREE),
        "perceptron_lp": (sx.Perceptron(solver="lp"), TWO),
        "perceptron_sparse": (_sparsified(sx.Perceptron(max_iter=3, **weightless)), SPARSE),
        "minimum_norm": (sx.MinimumNormRegressor(), NUMBERS),
        "dropout": (sx.DropoutRegressor(keep=[0.5, 0.8, 1.0]), NUMBERS),
        "svr": (sx.SVR(kernel="linear"), NUMBERS),
        "one_class_svm": (sx.OneClassSVM(kernel="linear"), SHARES),
        "learned_kernel": (sx.LearnedKernelClassifier(max_iter=5, **seeded), THREE),
        "learned_kernel_centres": (sx.LearnedKernelRegressor(centres=6, **seeded), NUMBERS),
        "learned_kernel_log_loss": (
            sx.LearnedKernelClassifier(max_iter=5, loss="log_loss", **seeded),
            TWO,
        ),
        "kernel_ridge_centres": (sx.KernelRidge(kernel="rbf", centres=6, **seeded), NUMBERS),
        "kernel_ridge": (sx.KernelRidge(kernel="rbf"), NUMBERS),
        "poisson": (sx.PoissonRegressor(alpha=0), SHARES),
        "poisson_penalised": (sx.PoissonRegressor(), SHARES),
        "gamma": (sx.GammaRegressor(alpha=0), AMOUNTS),
        "gamma_penalised": (sx.GammaRegressor(), AMOUNTS),
        "logistic_cv": (sx.LogisticRegressionCV(Cs=3, cv=2), THREE),
        "ridge": (sx.Ridge(alpha=0), NUMBERS),
        "ridge_cv": (sx.RidgeCV(store_cv_results=True), NUMBERS),
        "lasso": (sx.Lasso(alpha=0.1), NUMBERS),
        "lasso_cv": (sx.LassoCV(alphas=4, cv=3), NUMBERS),
        "elastic_net": (sx.ElasticNet(alpha=0.1, positive=True), NUMBERS),
        "additive_classifier": (sx.AdditiveClassifier(max_knots=7), THREE),
        "additive_regressor": (sx.AdditiveRegressor(), NUMBERS),
        "mlp_classifier": (sx.MLPClassifier((3, 2), max_iter=3, **seeded), THREE),
        "mlp_regressor": (sx.MLPRegressor(hidden_layer_sizes=3, max_iter=3, **seeded), NUMBERS),
        "mlp_multilabel": (
            sx.MLPClassifier((3,), solver="sgd", early_stopping=True, max_iter=3, **seeded),
            {"X": X.tolist(), "y": (X > 0).astype(int).tolist(), "as": "float32"},
        ),
        "mlp_embedded": (
            sx.MLPClassifier(3, embedding_size=2, average=True, max_iter=3, **seeded),
            {"X": np.column_stack([X[:, :2], X[:, 2] > 0]).tolist(), "y": Y.tolist()},
        ),
        "mlp_poisson": (
            sx.MLPRegressor(loss="poisson", hidden_layer_sizes=(), solver="lbfgs", **seeded),
            {"X": UNIT.tolist(), "y": np.column_stack([Y, 2 - Y]).tolist()},
        ),
        "rbm": (sx.BernoulliRBM(2, **machine), SHARES),
        "rbm_classifier": (sx.RBMClassifier(2, **machine), SHARES),
        "boltzmann": (sx.BoltzmannClassifier(2, method="pcd", **machine), SHARES),
        "pipeline_poly": (
            make_pipeline(
                StandardScaler(), PolynomialFeatures(2), sx.LeastSquaresClassifier(alpha=1)
            ),
            THREE,
        ),
        "pipeline_spline": (make_pipeline(Splines(3), sx.LogisticRegression()), THREE),
        "pipeline_rbf": (make_pipeline(Nystroem(n_components=4, **seeded), sx.LinearSVC()), THREE),
        "pipeline_sparse": (
            make_pipeline(
                StandardScaler(with_mean=False, with_std=False),
                Nystroem("poly", degree=2, n_components=4, **seeded),
                sx.LinearSVC(**weightless),
            ),
            SPARSE,
        ),
        "pipeline_columns": (make_pipeline(_by_columns(), "passthrough", sx.SVC()), RECORDS),
        "pipeline_columns_sparse": (
            make_pipeline(
                make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [0, 2])),
                MaxAbsScaler(),
                sx.LogisticRegression(),
            ),
            THREE,
        ),
        "table": (_trained("y", model="svm", weight="w", threshold=0.4, holdout=0.25), CSV),
        "table_basis": (
            _trained("y", model="logistic", basis="spline:3", params={"firth": True}, holdout=0),
            PLAIN,
        ),
        "table_libsvm": (_trained(None, model="linear-svm", holdout=0.25), LIBSVM),
        "table_flags": (_trained_on_ranks, headless_table()),
        "table_unit": (_trained("y", **unit), PLAIN),
        "table_libsvm_dense": (_trained(None, **unit), DENSE_LIBSVM),
        "table_words": (_trained("y", model="logistic", holdout=0), words_table()),
        "table_declared": (
            _trained("y", model="logistic", holdout=0, numeric="x"),
            declared_table(),
        ),
        "table_blocks": (_trained_in_blocks, PLAIN),
        "table_blocks_scores": (
            lambda path: _trained_in_blocks(path, "logistic", text="said", time="t"),
            shops_table(),
        ),
        "table_scores": (
            _trained("y", model="generative", params={"shrinkage": 0.1}, group="t", **shops),
            shops_table(),
        ),
        "table_scores_in_time": (_trained("y", time="t", **shops | unit), shops_table()),
        "table_scores_of_numbers": (
            _trained("z", model="ridge", basis="poly:1", **shops),
            shops_table(),
        ),
        "table_ngrams": (_trained("z", model="ridge", **shops), shops_table()),
        "table_regression": (_trained("y", model="mlp", weight="w", holdout=0.25), PRICES),
        "table_ensemble": (_trained("y", params={"C": 3.0}, holdout=0), CURVE),
        "table_sentinels": (_trained("y", model="logistic", holdout=0), SENTINELS),
        "table_sparse_profile": (_trained(None, model="logistic", holdout=0), LIBSVM),
        "table_cost": (
            _trained("y", model="logistic", params={"C": np.inf}, cost=(1, 2), group="g"),
            claims_table(),
        ),
        "table_intervals": (_trained("z", model="ridge", params={"alpha": 0}), claims_table()),
        "table_of_some_rows": (_trained_short_of_time, claims_table()),
        "table_log_target": (_trained_on_logs, PRICES),
    }


def write(names, folder=PRESENT):
    specimens = _specimens()
    names = names or [name for name in specimens if name not in NAMES]
    if there := [name for name in names if any(folder.glob(f"{name}.*"))]:
        sys.exit(f"These exist, and are never written again: {', '.join(there)}.")
    folder.mkdir(exist_ok=True)
    for name in names:
        maker, data = specimens[name]
        # A relative name, since a note in the model may quote it.
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            given = arguments(data, Path())
            model = maker(*given) if callable(maker) else maker.fit(*given)
            expected = {k: v.tolist() for k, v in answers(model, given[0]).items()}
            verified = asdict(sx.verify(model, *given))
        sx.save(model, folder / f"{name}.sepx")
        kept = {key: verified[key] for key in ("status", "objective")}
        text = json.dumps({"data": data, "answers": expected, "verified": kept})
        (folder / f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    write(sys.argv[1:])
