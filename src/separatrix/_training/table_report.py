"""The report of training in a model file, which `inspect` and the report page show again."""

import re
from typing import Any, get_args

import numpy as np

from separatrix._formats.model_file.patterns import (
    is_count,
    is_finite,
    is_scalar,
    is_share,
    matches,
    require,
)

# The scores that every file has. A metric that is added later does not join them.
_FORMAT_1_SCORES = ("accuracy", "balanced_accuracy", "f1", "roc_auc", "log_loss")


def storable(value: Any) -> Any:
    """Return a report whose settings, which the user may have given as objects, print as JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(storable, value))
    return repr(value) if isinstance(value, np.random.RandomState) else value


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(is_scalar, value)) and all(map(_is_plain, value.values()))
    return all(map(_is_plain, value)) if isinstance(value, list | tuple) else is_scalar(value)


def _is_basis(value: Any) -> bool:
    return matches(value, str) and bool(re.fullmatch("(poly|spline|rbf):[0-9]{1,6}", value))


def _is_score(value: Any) -> bool:
    """Log loss, which has a floor on its probabilities, goes furthest. A chart needs a range."""
    return matches(value, float) and abs(value) < 100


def check_report(report: Any, n_classes: int) -> None:
    from separatrix._core.preprocessing import Scaling
    from separatrix._training.evaluation import METRICS
    from separatrix._training.families import FAMILIES

    score, interval = (_is_score, None), lambda ends: matches(ends, [float]) and len(ends) == 2
    candidate = {
        "model": set(FAMILIES),
        "params": {str: object},
        "basis": (_is_basis, None),
        "scaling": set(get_args(Scaling)),
    }
    trial = {**candidate, "score": score, "rows": is_count, "error": (str, None)}
    holdout = {
        "method": str,
        "rows": is_count,
        **dict.fromkeys(_FORMAT_1_SCORES, score),
        "accuracy_interval": interval,
        "metric": set(METRICS),
        "metric_interval": (interval, None),
        "baseline": is_finite,
        "by_class": [{"label": is_scalar, "rows": is_count, "precision": score, "recall": score}],
        "confusion": [[(is_count, is_finite)]],
    }
    patterns = {
        **candidate,
        "rows": is_count,
        "target": str,
        "classes": [is_scalar],
        "metric": set(METRICS),
        "class_weight": ({"balanced"}, None),
        "positive": is_scalar,
        "threshold": (is_share, None),
        "columns": {str: str},
        "dropped": {str: str},
        "notes": [str],
        "holdout": (holdout, None),
        "importance": {str: _is_score},
        "leaderboard": [trial],
        "tuning": [trial],
        "seconds": is_finite,
    }
    require(matches(report, {str: _is_plain}), "the report")
    for key, pattern in patterns.items():
        require(matches(report, {key: pattern}), f"{key} in the report")
    by_class = [report["classes"]]
    if (scored := report["holdout"]) is not None:
        require(matches(scored, {scored["metric"]: score}), "the score in the report")
        by_class += [scored["by_class"], scored["confusion"], *scored["confusion"]]
    require(all(len(each) == n_classes for each in by_class), "the number of classes in the report")
