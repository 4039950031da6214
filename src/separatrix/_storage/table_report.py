"""The report of training in a model file, which `inspect` and the report page show again."""

from typing import Any

import numpy as np

from separatrix._storage.patterns import is_count, is_finite, is_scalar, is_share, matches, require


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


def check_report(report: Any, n_classes: int) -> None:
    from separatrix._workflow.evaluation import METRICS

    score, interval = (is_finite, None), lambda ends: matches(ends, [float]) and len(ends) == 2
    candidate = {"model": str, "params": {str: object}, "basis": (str, None), "scaling": str}
    trial = {**candidate, "score": score, "rows": is_count, "error": (str, None)}
    holdout = {
        "method": str,
        "rows": is_count,
        **dict.fromkeys(METRICS, score),
        "accuracy_interval": interval,
        "metric": set(METRICS),
        "metric_interval": (interval, None),
        "baseline": is_finite,
        "classes": [{"label": is_scalar, "rows": is_count, "precision": score, "recall": score}],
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
        "importance": {str: float},
        "leaderboard": [trial],
        "tuning": [trial],
        "seconds": is_finite,
    }
    require(matches(report, {str: _is_plain}), "the report")
    for key, pattern in patterns.items():
        require(matches(report, {key: pattern}), f"{key} in the report")
    by_class = [report["classes"]]
    if (scored := report["holdout"]) is not None:
        by_class += [scored["classes"], scored["confusion"], *scored["confusion"]]
    require(all(len(each) == n_classes for each in by_class), "the number of classes in the report")
