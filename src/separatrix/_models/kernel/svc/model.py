"""A fitted kernel SVM."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from separatrix._core.errors import ModelFileError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._formats.model_file.schema import (
    DENSE_OR_SPARSE,
    INTEGERS,
    Count,
    Shaped,
    Sizes,
    require,
    stored,
)
from separatrix._models import parameters as rules
from separatrix._models.fitted import (
    RUNNER_UP_SCORE,
    ClassWeights,
    FittedClassifier,
    History,
    relative_to_best,
)
from separatrix._models.kernel.kernels import KINDS, Kernel
from separatrix._models.kernel.svc.pairwise import as_square, winners_of

_RULES = {
    **rules.common("class_weight", "max_time", "n_jobs", "random_state", "verbose"),
    "C": rules.POSITIVE_OR_INFINITE,
    "kernel": rules.one_of(*KINDS) | rules.Rule("a function", callable),
    "degree": rules.whole(0),
    "gamma": rules.one_of("scale", "auto") | rules.NOT_NEGATIVE,
    "coef0": rules.FINITE,
    "shrinking": rules.FLAG,
    # "deprecated" is what scikit-learn's get_params() gives for off.
    "probability": rules.Rule(rules.FLAG.words, (rules.FLAG | rules.one_of("deprecated")).allows),
    "tol": rules.POSITIVE,
    "cache_size": rules.NONE | rules.POSITIVE,
    "max_iter": rules.whole(-1),
    "decision_function_shape": rules.one_of("ovr", "ovo"),
    "break_ties": rules.FLAG,
}


@stored("SVC")
@dataclass(frozen=True, kw_only=True, eq=False)
class SVCModel(FittedClassifier):
    """It has s support vectors and p pairs of classes. Shapes and signs are scikit-learn's."""

    RULES = _RULES
    ATTRIBUTES: ClassVar = {
        "class_order": "_class_order",
        "kernel": "_kernel",
        "support_counts": "n_support_",
        "coef": "_coef",
        "sigmoid_a": "probA_",
        "sigmoid_b": "probB_",
        "training_shape": "shape_fit_",
    }

    class_order: Annotated[Ints, Shaped("k", INTEGERS)]  # by first appearance, which breaks ties
    class_weight: ClassWeights
    kernel: Kernel
    support: Annotated[Ints, Shaped("s", INTEGERS, ge=0)]
    support_counts: Annotated[Ints, Shaped("k", INTEGERS, ge=0)]
    support_vectors: Annotated[Matrix, Shaped("* *", layouts=DENSE_OR_SPARSE)]
    dual_coef: Annotated[Matrix, Shaped("r s", layouts=DENSE_OR_SPARSE)]
    intercept: Annotated[Floats, Shaped("p")]
    coef: Annotated[Matrix | None, Shaped("p d", layouts=DENSE_OR_SPARSE)]
    sigmoid_a: Annotated[Floats, Shaped("q")]
    sigmoid_b: Annotated[Floats, Shaped("q")]
    iterations: Annotated[Ints, Shaped("p", INTEGERS)]
    history: History
    fit_status: Literal[0, 1]
    training_shape: tuple[Count, Count]

    def class_scores(self, X: Matrix) -> Floats:
        k = len(self.classes)
        margins = self.to_estimator()._scores(X, lambda pairs: worst_margins(pairs, k))
        return relative_to_best(margins)[:, np.argsort(self.class_order)]

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        k, d, n = sizes["k"], sizes["d"], self.training_shape[0]
        require(sizes["r"] == k - 1 and sizes["p"] == k * (k - 1) // 2, "the number of pairs")
        require(sizes["q"] in (0, sizes["p"]), "the number of sigmoids")
        # Python's sum cannot overflow.
        require(sum(self.support_counts.tolist()) == sizes["s"], "support_counts")
        require((self.support < n).all(), "support")
        require(np.array_equal(np.sort(self.class_order), np.arange(k)), "class_order")
        name = self.kernel.name
        require(
            name == self.param("kernel") and (self.coef is None) == (name != "linear"), "kernel"
        )
        precomputed = name == "precomputed"
        require(self.training_shape == (d if precomputed else n, d), "training_shape")
        shape = (0, 0) if precomputed else (sizes["s"], d)
        require(self.support_vectors.shape == shape, "the shape of support_vectors")

    def check_savable(self) -> None:
        if callable(self.param("kernel")):
            raise ModelFileError(
                "A model file or an ONNX graph holds no Python code, so it cannot hold a callable"
                ' kernel. Use kernel="precomputed" and give the kernel\'s values, or use pickle.'
            )


def worst_margins(pairs: Floats, k: int) -> Floats:
    """Score a class by its closest pair. Votes are too coarse to say how sure a prediction is."""
    if k == 2:
        return np.column_stack([pairs[:, 0], np.zeros(len(pairs))])
    worst = (as_square(pairs, k) + np.diag(np.full(k, np.inf))).min(axis=2)
    worst[np.arange(len(worst)), winners_of(pairs, k)] = worst.max(axis=1) - RUNNER_UP_SCORE
    return np.asarray(worst)
