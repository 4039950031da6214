"""Turn a fitted model into the network that computes the same scores."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from separatrix._core.errors import DataError, ParameterError
from separatrix._core.types import Floats
from separatrix._models.linear.model import NEVER
from separatrix._models.neural.estimators import MLPClassifier
from separatrix._models.neural.layers import Network, parameter_count, random_layer
from separatrix._models.neural.solvers.result import SolverResult
from separatrix._models.registry import spec_of
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.memory import require_memory

# The classifiers that convert, by name so that none has to be imported, and the loss that
# each one's network trains with.
_LOSSES = {
    "GenerativeClassifier": "log",
    "LeastSquaresClassifier": "squared",
    "LinearSVC": "hinge",
    "LogisticRegression": "log",
    "LogisticRegressionCV": "log",
    "Perceptron": "hinge",
    "RBMClassifier": "log",
    "SVC": "hinge",
}


def to_network(model: Any, hidden_layer_sizes: int | Sequence[int] = ()) -> MLPClassifier:
    """Return the `MLPClassifier` that predicts as `model` does, ready to train further.

    Parameters
    ----------
    model : estimator, or list or Pipeline of estimators
        A fitted linear classifier or `RBMClassifier`; or a stack of fitted `BernoulliRBM`s,
        which may end in a linear classifier. A stack without one gives an unfitted network, whose
        first fit starts from the RBMs' weights.
    hidden_layer_sizes : int or sequence of int, optional
        Hidden layers to add before the output. They change no prediction, and need two units for
        each score: one score for two classes, and otherwise one a class.

    Returns
    -------
    MLPClassifier
        It has ``warm_start=True``, so `fit` goes on from these weights, as `partial_fit` does.

    Examples
    --------
    >>> from separatrix import SVC, to_network
    >>> X, y = [[0], [1], [2], [3]], ["a", "a", "b", "b"]
    >>> network = to_network(SVC(kernel="linear", C=10).fit(X, y), hidden_layer_sizes=(8, 8))
    >>> network.decision_function([[0], [2]]).round(6).tolist()
    [-3.0, 1.0]
    """
    rbms, classifier = _parts(model)
    first = rbms[0] if rbms else classifier
    seed = deepcopy(getattr(first, "random_state", None))
    added = () if hidden_layer_sizes is None else hidden_layer_sizes
    network = MLPClassifier(added, "logistic", warm_start=True, random_state=seed)
    network._check_arguments()
    layers = [_layer(rbm.components_, rbm.intercept_hidden_) for rbm in rbms]
    if classifier is None:
        network._pretrained = tuple(layers)
        network.hidden_layer_sizes = (*(layer.shape[1] for layer in layers), *network._hidden)
        return network

    if _class_name(classifier) == "RBMClassifier":
        layers, network.activation = _rbm_layers(classifier), "softplus"
    else:
        layers.append(_linear_layer(classifier))
        network.activation = "logistic" if rbms else "relu"
    _check_added_layers(network, layers)
    layers = _deepened(layers, network._hidden, check_random_state(seed or 0))
    network.hidden_layer_sizes = tuple(layer.shape[1] for layer in layers[:-1])
    network.loss = _LOSSES[_class_name(classifier)]
    network.class_weight = deepcopy(getattr(classifier, "class_weight", None))
    network._set_classes(classifier.classes_.copy())
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(first, name):
            setattr(network, name, deepcopy(getattr(first, name)))
    certificate = replace(classifier.certificate_, status="trained", gap=None, iterations=0)
    run = SolverResult(Network.of(layers, network.activation))
    network._set_fitted_attributes(run, network._loss_name, None, certificate)
    return network


def _class_name(model: Any) -> str:
    return spec.name if (spec := spec_of(model)) else ""


def _parts(model: Any) -> tuple[list[Any], Any]:
    """Return the RBMs of a stack, and the classifier that ends it, if one does."""
    if isinstance(model, Pipeline):
        model = [step for _, step in model.steps if step not in (None, "passthrough")]
    steps = list(model) if isinstance(model, list | tuple) else [model]
    kinds = [_class_name(step) for step in steps]
    count = len(steps) - bool(kinds and kinds[-1] in _LOSSES)
    if not steps or set(kinds[:count]) - {"BernoulliRBM"} or "RBMClassifier" in kinds[1:]:
        raise ParameterError(
            "to_network takes one of Separatrix's linear classifiers, an RBMClassifier, or"
            " BernoulliRBMs that may end in a linear classifier. Got"
            f" {[type(step).__name__ for step in steps]}."
        )
    for step in steps:
        check_is_fitted(step)
    for rbm, after in pairwise(steps):
        if len(rbm.components_) != after.n_features_in_:
            raise ParameterError(
                f"An RBM with {len(rbm.components_)} hidden units is followed by a model of"
                f" {after.n_features_in_} features. Fit each on the output of the one before."
            )
    return steps[:count], steps[-1] if count < len(steps) else None


def _linear_layer(model: Any) -> Floats:
    reason = None
    if _class_name(model) == "SVC" and len(model.classes_) > 2:
        reason = "its pairs of classes vote. Use LinearSVC"
    elif _class_name(model) == "GenerativeClassifier" and model.categories_:
        reason = "it is linear in indicators of its categories. Encode them first"
    elif not hasattr(model, "coef_"):
        reason = "it has no coef_, as its scores are not linear"
    if reason:
        raise ParameterError(f"No network equals this {type(model).__name__}: {reason}.")
    coef = to_dense_or_csr(model.coef_, as_sparse=False)
    layer = _layer(coef, np.broadcast_to(model.intercept_, len(coef)))
    if not np.isfinite(layer).all():
        raise DataError(
            f"This {type(model).__name__} has infinite weights, from a class or a value that it"
            " holds impossible. Fit it without that class, or with smoothing."
        )
    return layer


def _layer(weights: Floats, biases: Floats) -> Floats:
    """Return a layer, with its biases as a last row, from a row of `weights` for each unit."""
    return np.vstack([weights.T, biases], dtype=np.float64)


def _rbm_layers(model: Any) -> list[Floats]:
    """Return K·H softplus units, and the layer that sums each class's H units and adds its bias.

    Class c scores b_c + Σ_j softplus(d_j + U_jc + W_j·x). Two classes give one output, the
    difference of their scores.
    """
    W, d, U = model.components_, model.intercept_hidden_, model.label_components_
    H, K = U.shape
    size = parameter_count((model.n_features_in_, K * H, K))
    require_memory(3 * size, f"A layer of {K * H} units", "Use an RBM with fewer components.")
    hidden = _layer(np.tile(W, (K, 1)), (d.astype(np.float64) + U.T).ravel())
    sums = _layer(np.kron(np.eye(K), np.ones(H)), model.intercept_label_)
    return [hidden, sums if K > 2 else sums[:, 1:] - sums[:, :1]]


def _deepened(
    layers: list[Floats], widths: Sequence[int], rng: np.random.RandomState
) -> list[Floats]:
    """Add hidden layers that carry each score z as g(z) − g(−z), for g ReLU or softplus.

    As in Net2Net, the function is unchanged. A layer's other units get random incoming weights,
    to break their symmetry, and outgoing weights of zero.
    """
    *layers, scores = layers
    k = scores.shape[1]
    for width in widths:
        spare = random_layer(len(scores) - 1, width, "relu", rng)[:, 2 * k :]
        layers.append(np.hstack([scores, -scores, spare]))
        scores = np.vstack([np.eye(k), -np.eye(k), np.zeros((width + 1 - 2 * k, k))])
    return [*layers, scores]


def _check_added_layers(network: MLPClassifier, layers: list[Floats]) -> None:
    """Check that the added layers can pass the scores on unchanged."""
    added, (inputs, scores) = network._hidden, layers[-1].shape
    if added and network.activation == "logistic":
        raise ParameterError(
            "Sigmoid layers cannot carry the scores unchanged. Leave out hidden_layer_sizes, or"
            " leave the classifier off the stack."
        )
    if added and min(added) < 2 * scores:
        raise ParameterError(
            f"Each of hidden_layer_sizes must be at least {2 * scores}, two units a score, to keep"
            f" the predictions. Got {added}."
        )
    if added and layers[-1][-1].min() <= NEVER:
        raise ParameterError(
            "A class had no weight in this model's fit, and no hidden unit can carry its score."
            " Leave out hidden_layer_sizes, or fit the model without that class."
        )
    size = parameter_count((inputs, *added, scores))
    require_memory(3 * size, f"Layers of {added} units", "Lower hidden_layer_sizes.")
