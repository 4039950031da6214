"""The metrics of a regressor. No square is taken before scaling, so none overflows."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy

from separatrix._core.types import Floats, Ints
from separatrix._tasks.evaluation import (
    Evaluation,
    Metric,
    Predictions,
    StreamingMetrics,
    bottom_k_sample,
)

_ERROR: dict[str, Any] = {"is_loss": True, "has_unit": True, "bounds": (0.0, np.inf)}
METRICS = {
    "rmse": Metric(
        "RMSE", "The root of the mean squared error. Large errors count most.", **_ERROR
    ),
    "mae": Metric("MAE", "The mean size of an error, in the target's own unit.", **_ERROR),
    "r2": Metric(
        "R²",
        "The share of the variation that is explained: 0 is the baseline, and 1 is perfect.",
        bounds=(-np.inf, 1.0),
    ),
    "poisson": Metric("Poisson deviance", "An error for counts. Lower is better.", **_ERROR),
}


def root_mean_square(x: Floats, weights: Floats | None = None) -> float:
    unit = float(np.abs(x).max()) or 1.0
    return unit * float(np.sqrt(np.average((x / unit) ** 2, weights=weights)))


class Errors(Evaluation):
    METRICS = METRICS

    @abstractmethod
    def rmse(self) -> float: ...

    @abstractmethod
    def mean(self) -> float:
        """The mean of the true values."""

    @abstractmethod
    def baseline(self) -> float:
        """The RMSE of always predicting that mean."""

    def r2(self) -> float:
        if not (baseline := self.baseline()):
            return np.nan
        return 1 - min(self.rmse() / baseline, 1e150) ** 2


@dataclass(frozen=True)
class NumberPredictions(Predictions, Errors):
    ONE_SIDED_PRIORS: ClassVar = True

    def _mean(self, x: Floats) -> float:
        return float((self.weights / self.weights.sum()) @ x)

    def rmse(self) -> float:
        return root_mean_square(self.y - self.predicted, self.weights)

    def mae(self) -> float:
        return self._mean(np.abs(self.y - self.predicted))

    def poisson(self) -> float:
        """It is defined where no value is negative and every prediction is above 0."""
        if self.y.min() < 0 or self.predicted.min() <= 0:
            return np.nan
        return 2 * self._mean(scipy.special.kl_div(self.y, self.predicted))

    def mean(self) -> float:
        return float(self.y[0]) + self._mean(self.y - self.y[0])  # exact for a constant

    def baseline(self) -> float:
        return root_mean_square(self.y - self.mean(), self.weights)

    def _pseudo_observations(self, metric: str, group: Ints) -> list[Self]:
        """Repeat the least and the largest error, each as heavy as a mean group.

        Errors have a long tail, of which a sample mostly sees too little. The bootstrap of the
        sample alone would end too low. As in Clopper and Pearson's interval, each end takes only
        one of the two, or a second copy of an outlier would raise the lower end too.
        """
        sizes = np.abs(self.y - self.predicted)
        ends = self.take(np.array([sizes.argmin(), sizes.argmax()]))
        return [replace(ends, weights=np.full(2, self.weights.sum() / (group.max() + 1)))]

    def selection_score(self, metric: str) -> float:
        """On a log scale, a standard error is about as large as one of an accuracy."""
        error = self.score("rmse" if metric == "r2" else metric)
        # Errors that differ by rounding alone are a tie, which the simpler model wins.
        least = 1e-9 * self.baseline() + 1e-300
        power = 4 if metric == "poisson" else 2  # A deviance grows as the square of the errors.
        return -np.inf if error is None else float(-np.log(max(error, least)) / power)

    def is_at_chance(self) -> bool:
        return not self.r2() > 0.02

    def totals(self) -> "NumberTotals":
        means = np.array([self.mean(), self.mae(), self.poisson()])
        sample, weight = self.take(bottom_k_sample(self.groups)), float(self.weights.sum())
        return NumberTotals(
            len(self.y), sample, weight, self.is_weighted(), means, self.rmse(), self.baseline()
        )


@dataclass(frozen=True)
class NumberTotals(StreamingMetrics, Errors):
    weight: float
    weighted: bool
    means: Floats  # of the true value, the absolute error and the Poisson deviance
    error: float  # the RMSE
    deviation: float  # the standard deviation of the true values

    def merged(self, other: Self) -> Self:
        weight, sample = self.weight + other.weight, self.sample.joined([other.sample])
        a, b = np.sqrt([self.weight / weight, other.weight / weight])
        within = np.hypot(a * self.deviation, b * other.deviation)
        return type(self)(
            self.n_rows + other.n_rows,
            sample.take(bottom_k_sample(sample.groups)),
            weight,
            self.weighted or other.weighted,
            self.means + b * b * (other.means - self.means),
            float(np.hypot(a * self.error, b * other.error)),
            float(np.hypot(within, a * b * (other.mean() - self.mean()))),
        )

    def is_weighted(self) -> bool:
        return self.weighted

    def rmse(self) -> float:
        return self.error

    def mean(self) -> float:
        return float(self.means[0])

    def mae(self) -> float:
        return float(self.means[1])

    def poisson(self) -> float:
        return float(self.means[2])

    def baseline(self) -> float:
        return self.deviation


def describe(errors: NumberPredictions | NumberTotals, metric: str) -> dict[str, Any]:
    intervals = {name: errors.interval(name) for name in {"rmse", "mae", "r2", metric}}
    return {
        "rows": errors.n_rows,
        **{name: errors.score(name) for name in METRICS},
        **{f"{name}_interval": intervals[name] for name in ("rmse", "mae", "r2")},
        "metric": metric,
        "metric_interval": intervals[metric],
        "baseline": errors.baseline(),
        "mean": errors.mean(),
        "weighted": errors.is_weighted(),
    }
