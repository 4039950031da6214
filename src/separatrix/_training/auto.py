"""All of `train`, as scikit-learn estimators that take raw tables."""

import json
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted

from separatrix._core.certificate import Certificate
from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats
from separatrix._models.inputs import (
    as_data_error,
    check_target,
    check_weights,
    check_width,
    encode_known,
    refuse_dask,
)
from separatrix._models.parameters import check_parameters, common
from separatrix._models.regression_inputs import check_targets
from separatrix._runtime.threads import default_n_jobs
from separatrix._tables.names import unused_name
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import ReadOptions
from separatrix._tasks.classification.labels import read_labels
from separatrix._training.forked import also_after_fork
from separatrix._training.table_model import TableModel
from separatrix._training.training import train

_PARAMETERS = """Parameters
    ----------
    model : str, default="auto"
        The kind of model, as for `train`. "auto" averages several kinds.
    members : int, optional
        The most models that "auto" averages.
    params : dict, optional
        Settings of that model, which are then not tuned.
    tune : bool, default=True
        Whether to tune the other settings.
    metric : str, optional
        The score by which to choose, as for `train`.
    drop, use : list of str
        Columns to leave out, and columns to keep although they look like ids.
    categorical, numeric, text : list of str
        Columns to read as categories, as numbers, and as free text.
    group : str, optional
        A column of X whose equal values stay on one side of every split.
    time : str, optional
        A column of X with dates or numbers. Every split then tests on the future.
    holdout : float, optional
        The share of rows on which `model_.report_` scores the model, or 0 for no score. The final
        model is fitted on all rows either way.
    max_time : float, optional
        Seconds for the whole fit.
    random_state : int or RandomState, default=0
        The same number gives the same model, unless `max_time` cuts in.
    verbose : bool, default=False
        Whether to show progress on a terminal.
    n_jobs : int, optional
        Threads for the solvers of the fit. By default, the cores that this process may use.

    Attributes
    ----------
    model_ : TableModel
        What `train` returned. `verify`, `save` and `to_onnx` work on it.
    leaderboard_ : polars.DataFrame
        The best trial of each kind of model that was compared. `params` is written as JSON.
    certificate_ : Certificate
        That of `model_`.
    feature_names_in_, n_features_in_
        As in scikit-learn. Columns without names are called "x0", "x1" and so on."""


class AutoEstimator(BaseEstimator):
    _TASK: ClassVar[str]
    model_: TableModel

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{parameters}", _PARAMETERS)

    def __init__(
        self,
        *,
        model: str = "auto",
        members: int | None = None,
        params: Mapping[str, Any] | None = None,
        tune: bool = True,
        metric: str | None = None,
        drop: Sequence[str] = (),
        use: Sequence[str] = (),
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        text: Sequence[str] = (),
        group: str | None = None,
        time: str | None = None,
        holdout: float | None = None,
        max_time: float | None = None,
        random_state: Any = 0,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.members = members
        self.params = params
        self.tune = tune
        self.metric = metric
        self.drop = drop
        self.use = use
        self.categorical = categorical
        self.numeric = numeric
        self.text = text
        self.group = group
        self.time = time
        self.holdout = holdout
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose, score and fit a model. X is a pandas or Polars frame, or an array."""
        for name in ("model_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        check_parameters(type(self).__name__, vars(self), common("n_jobs", "random_state"))
        features = self._features(X, fitting=True)
        given = getattr(y, "name", None)
        name = given.strip() if isinstance(given, str) else ""
        self._target = unused_name(name or "target", self._columns)
        self._weight = unused_name("sample_weight", [*self._columns, self._target])
        table = self._labelled(features, y, sample_weight, fitting=True)
        arguments = self.get_params(deep=False)
        if not isinstance(seed := arguments.pop("random_state"), Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        weight = None if sample_weight is None else self._weight
        with default_n_jobs(arguments.pop("n_jobs")):
            self.model_ = train(
                table, self._target, task=self._TASK, weight=weight, seed=int(seed), **arguments
            )
        return self

    @property
    def certificate_(self) -> Certificate:
        check_is_fitted(self)
        return self.model_.certificate_

    @property
    def leaderboard_(self) -> pl.DataFrame:
        check_is_fitted(self)
        trials = self.model_.report_["leaderboard"]
        rows = [{**trial, "params": json.dumps(trial["params"])} for trial in trials]
        return pl.DataFrame(rows, infer_schema_length=None)

    def _features(self, X: Any, *, fitting: bool = False) -> pl.DataFrame:
        """Return X under the names of the fit. Columns are matched by name, or else by position."""
        if not fitting:
            check_is_fitted(self)
        refuse_dask(X, type(self).__name__)
        names = list(getattr(X, "columns", [None]))
        has_names = all(isinstance(name, str) for name in names)
        frame = open_table(X if hasattr(X, "columns") else self._as_columns(X), ReadOptions()).frame
        if not fitting and has_names and hasattr(self, "feature_names_in_"):
            return frame
        check_width(self, frame.width, fitting=fitting)
        if fitting:
            self._columns = frame.columns if has_names else [f"x{j}" for j in range(frame.width)]
            if has_names:
                self.feature_names_in_ = np.array(names, object)
        return frame.rename(dict(zip(frame.columns, self._columns, strict=True)))

    def _as_columns(self, X: Any) -> dict[str, Any]:
        with as_data_error():
            dtype = None if hasattr(X, "dtype") else object  # A list may mix numbers with text.
            X = check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self, input_name="X")
        return {f"x{j}": x.tolist() if x.dtype == object else x for j, x in enumerate(X.T)}

    def _labelled(
        self, features: pl.DataFrame, y: Any, sample_weight: Any, *, fitting: bool
    ) -> pl.DataFrame:
        columns = [pl.Series(self._target, self._target_column(y, features.height, fitting))]
        if sample_weight is not None:
            columns.append(pl.Series(self._weight, check_weights(sample_weight, features.height)))
        return features.with_columns(columns)

    def _target_column(self, y: Any, n: int, fitting: bool) -> Any:
        raise NotImplementedError

    def _training_table(self, X: Any, y: Any, sample_weight: Any) -> pl.DataFrame:
        """Return the table that `fit` makes of these arguments, for `verify`."""
        check_is_fitted(self)
        if sample_weight is not None and self.model_._parts.schema.weight is None:
            raise DataError("This model was fitted without sample_weight. Leave it out.")
        return self._labelled(self._features(X), y, sample_weight, fitting=False)

    def _to_stored(self) -> Any:
        check_is_fitted(self)
        return self.model_._to_stored()


class AutoClassifier(ClassifierMixin, AutoEstimator):
    """`train` for classes, as a scikit-learn estimator that takes raw tables.

    X may hold numbers, categories, dates, free text and gaps. `classes_` holds the labels of y,
    sorted. If a table would merge or skip some of them, as it would "Yes" and "yes", or "NA", then
    the labels of `model_` are indices into `classes_`.

    {parameters}

    Examples
    --------
    >>> import polars as pl
    >>> from separatrix import AutoClassifier
    >>> table = pl.read_csv("examples/penguins.csv", null_values="NA")
    >>> X, y = table.drop("species"), table["species"]
    >>> AutoClassifier(model="logistic").fit(X, y).predict(X[:2]).tolist()
    ['Adelie', 'Adelie']
    """

    _TASK = "classification"
    classes_: Array
    _labels: pl.Series  # each class as the training table writes it
    _order: Array  # the index of each in the classes of `model_`

    @also_after_fork
    def predict(self, X: Any) -> Array:
        """Return a label of y for each row."""
        table = self._features(X)
        labels = self.model_.classes_[self._order].tolist()
        index = {label: k for k, label in enumerate(labels)}
        return self.classes_[[index[label] for label in self.model_.predict(table).tolist()]]

    @also_after_fork
    def predict_proba(self, X: Any) -> Floats:
        """Return calibrated probabilities, in the order of `classes_`."""
        table = self._features(X)
        return self.model_.predict_proba(table)[:, self._order]

    def _target_column(self, y: Any, n: int, fitting: bool) -> pl.Series:
        # scikit-learn would turn pandas' nullable integers and booleans into floats.
        y = y.to_numpy() if hasattr(y, "to_numpy") else y
        if not fitting:
            return self._labels.gather(encode_known(y, n, self.classes_))
        self.classes_, codes = np.unique(check_target(y, n), return_inverse=True)
        self._labels, self._order = _table_labels(self.classes_, codes)
        return self._labels.gather(codes)


class AutoRegressor(RegressorMixin, AutoEstimator):
    """`train` for numbers, as a scikit-learn estimator that takes raw tables.

    X may hold numbers, categories, dates, free text and gaps.

    {parameters}

    Examples
    --------
    >>> import polars as pl
    >>> from separatrix import AutoRegressor
    >>> table = pl.read_csv("examples/penguins.csv", null_values="NA").drop_nulls("body_mass_g")
    >>> X, y = table.drop("body_mass_g"), table["body_mass_g"]
    >>> AutoRegressor(model="additive").fit(X, y).score(X, y) > 0.85
    True
    """

    _TASK = "regression"

    @also_after_fork
    def predict(self, X: Any) -> Floats:
        """Return a number for each row."""
        table = self._features(X)
        return self.model_.predict(table)

    def _target_column(self, y: Any, n: int, fitting: bool) -> Floats:
        return check_targets(y, n)


def _table_labels(classes: Array, codes: Array) -> tuple[pl.Series, Array]:
    """Return how to write each class in a table, and its index in the classes of that table."""
    indices = np.arange(len(classes))
    labels = pl.Series("y", classes if classes.dtype.kind in "biuf" else list(map(str, classes)))
    try:
        found = read_labels(open_table(labels.gather(codes).to_frame(), ReadOptions()), "y").codes
    except DataError:  # If the fault is not in the spelling, `train` reports it.
        if len(classes) < 2:
            raise
        return pl.Series(indices), indices
    order = found[np.unique(codes, return_index=True)[1]]
    return (labels, order) if (np.sort(order) == indices).all() else (pl.Series(indices), indices)
