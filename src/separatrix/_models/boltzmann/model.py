"""Fitted Boltzmann machines, with d inputs, h hidden units and k classes."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from separatrix._core.types import Floats, Matrix
from separatrix._formats.model_file.schema import (
    FLOATS,
    Count,
    Shaped,
    Sizes,
    require,
    stored,
)
from separatrix._models import parameters as rules
from separatrix._models.fitted import (
    FittedClassifier,
    FittedModel,
    History,
)

_RULES = {
    **rules.common("max_time", "n_jobs", "random_state", "verbose"),
    "n_components": rules.whole(1),
    "learning_rate": rules.POSITIVE,
    "batch_size": rules.whole(1),
    "n_iter": rules.whole(0),
    "method": rules.one_of("pcd", "cd", "exact"),
    "gibbs_steps": rules.whole(1),
}


_CLASSIFIER_RULES = {
    **_RULES,
    "n_iter": rules.NONE | rules.whole(0),
    "objective": rules.one_of("hybrid", "discriminative", "generative"),
}
# No fit comes near this weight, and no sum of smaller ones can overflow an energy.
_LARGEST_WEIGHT = 1e280


@dataclass(frozen=True, kw_only=True, eq=False)
class MachineModel(FittedModel):
    components: Annotated[Floats, Shaped("h d", FLOATS)]
    intercept_hidden: Annotated[Floats, Shaped("h", FLOATS)]
    intercept_visible: Annotated[Floats, Shaped("d", FLOATS)]
    history: History

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(sizes["h"] >= 1, "the shape of components")
        self._check_weights("components", "intercept_hidden", "intercept_visible")

    def _check_weights(self, *names: str) -> None:
        for name in names:
            largest = float(np.abs(getattr(self, name)).max(initial=0))
            require(largest <= _LARGEST_WEIGHT, f"the size of {name}")


@stored("BernoulliRBM")
@dataclass(frozen=True, kw_only=True, eq=False)
class RBMModel(MachineModel):
    RULES = _RULES
    ATTRIBUTES: ClassVar = {"chains": "h_samples_", "generator": "random_state_"}

    chains: Annotated[Floats, Shaped("c h", FLOATS)]
    generator: np.random.RandomState

    @property
    def n_outputs(self) -> int:
        return len(self.components)

    def transform(self, X: Matrix) -> Floats:
        return self.scores(X)

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(sizes["c"] >= 1 and np.isin(self.chains, (0, 1)).all(), "chains")


@stored("RBMClassifier")
@dataclass(frozen=True, kw_only=True, eq=False)
class RBMClassifierModel(MachineModel, FittedClassifier):
    RULES = _CLASSIFIER_RULES

    label_components: Annotated[Floats, Shaped("h k")]
    intercept_label: Annotated[Floats, Shaped("k")]
    iterations: Count

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        self._check_weights("label_components", "intercept_label")


@stored("BoltzmannClassifier")
@dataclass(frozen=True, kw_only=True, eq=False)
class BoltzmannClassifierModel(RBMClassifierModel):
    RULES: ClassVar = {**_CLASSIFIER_RULES, "method": rules.one_of("auto", "pcd", "cd", "exact")}

    visible_couplings: Annotated[Floats, Shaped("v v")]
    hidden_couplings: Annotated[Floats, Shaped("h h")]

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        self._check_weights("visible_couplings", "hidden_couplings")
        d = sizes["d"]
        require(sizes["v"] == d + sizes["k"], "the shape of visible_couplings")
        require(not self.visible_couplings[d:, d:].any(), "a coupling between labels")
        for J in (self.visible_couplings, self.hidden_couplings):
            require(np.array_equal(J, J.T) and not J.diagonal().any(), "a matrix of couplings")
