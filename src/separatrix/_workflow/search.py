"""The search for a model's settings: a grid that grows wherever the best point lies on its edge."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from separatrix._runtime.monitor import Monitor
from separatrix._workflow.calibration import Calibration
from separatrix._workflow.candidate import Candidate
from separatrix._workflow.examples import Examples
from separatrix._workflow.families import FAMILIES, Axis, Params
from separatrix._workflow.splits import folds, sample
from separatrix._workflow.trials import Trial, Trials

FOLDS = 5
# Settings are chosen on a sample of this size, since an SVM's work grows faster than its rows.
MOST_ROWS = 5000
# A smaller gain does not justify another round.
_LEAST_GAIN = 2e-4

Point = tuple[int, ...]


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    calibration: Calibration
    trials: list[Trial]  # best first


def choose(
    model: str,
    fixed: Params,
    tune: bool,
    examples: Examples,
    n_classes: int,
    seed: int,
    monitor: Monitor,
    share: float,
) -> Choice:
    """Cross-validate settings on these rows alone. `share` is this search's part of the bar."""
    rng = np.random.default_rng(seed)
    examples = sample(examples, MOST_ROWS, rng)
    splits, default = folds(examples, FOLDS, rng), Candidate(model, fixed)
    X = default.learn_recipe(examples.data).encode(examples.data)
    axes = {k: v for k, v in FAMILIES[model].axes(X, fixed).items() if tune and k not in fixed}
    if not splits:
        monitor.advance(share)
        start = {name: axis.values[axis.start] for name, axis in axes.items()}
        return Choice(Candidate(model, {**start, **fixed}), Calibration(np.ones(n_classes)), [])
    trials = Trials(examples, splits, n_classes, seed, monitor)
    ranked = sorted(_climb(trials, default, axes, monitor, share), key=lambda trial: -trial.merit)
    best, tested = ranked[0], trials.tested
    if best.scores is None:
        # Every setting failed on some fold. The fit on all rows will say why, or succeed.
        return Choice(best.candidate, Calibration(np.ones(n_classes)), ranked)
    return Choice(
        best.candidate, Calibration.fit(best.scores, tested.codes, tested.weights), ranked
    )


def _climb(
    trials: Trials, base: Candidate, axes: dict[str, Axis], monitor: Monitor, share: float
) -> list[Trial]:
    """Try all neighbours of the best point so far, until none of them is much better."""

    def candidate_at(point: Point) -> Candidate:
        settings = {
            name: axis.values[k] for (name, axis), k in zip(axes.items(), point, strict=True)
        }
        return Candidate(base.model, {**settings, **base.params})

    tried: dict[Point, Trial] = {}
    centre = tuple(axis.start for axis in axes.values())
    while True:
        around = [
            [j for j in (k, k - 1, k + 1) if 0 <= j < len(axis.values)]
            for k, axis in zip(centre, axes.values(), strict=True)
        ]
        fresh = [point for point in product(*around) if point not in tried]
        tried.update(zip(fresh, trials.run([candidate_at(point) for point in fresh]), strict=True))
        best = max(tried, key=lambda point: tried[point].merit)
        if not tried[best].merit > tried[centre].merit + _LEAST_GAIN:
            monitor.advance(share)
            return list(tried.values())
        monitor.advance(share / 2)
        centre, share = best, share / 2
