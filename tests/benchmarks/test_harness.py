"""The generic core, with made-up times."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmarks import Unavailable, turns
from benchmarks.__main__ import main
from benchmarks.datasets import load
from benchmarks.intelex import own_code_only
from benchmarks.process import in_fresh_process
from benchmarks.report import Report
from benchmarks.suites import select, suite
from benchmarks.turns import OURS, Outcome, take_turns


def test_names_pick_suites_and_workloads() -> None:
    assert select(["svm"]) == {"svm": list(suite("svm").WORKLOADS)}
    assert select(["svm/dna", "svm/spam"]) == {"svm": ["spam", "dna"]}
    assert select(["letter"])["svm"] == ["letter"]
    with pytest.raises(LookupError, match="svm/spasm"):
        select(["spam", "svm/spasm"])


def test_turns_repeat_only_the_fastest_variants(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(turns, "in_fresh_process", lambda job: (job(), 1.0))
    order = []

    def job(name: str, fits: list[float], predict: float) -> Callable[[], Outcome]:
        def run() -> Outcome:
            order.append(name)
            return Outcome({"fit": fits.pop(0), "predict": predict}, name)

        return run

    def absent() -> Outcome:
        raise Unavailable("not installed")

    peer = {"a": job("a", [9], 9), "b": job("b", [7, 1, 1], 3), "c": job("c", [4, 20, 6], 5)}
    libraries = {OURS: {"": job("o", [1, 2, 9], 6)}, "peer": peer, "other": {"": absent}}
    standings, skipped = take_turns("w", libraries, 3)
    assert "".join(order) == "oabc" + 2 * "ocb"
    assert skipped == {"other": "not installed"}
    assert standings["peer"].model == "c"

    report = Report()
    report.add_ratios("fit", {"w": standings})
    report.add_ratios("predict", {"w": standings})
    ratios = [phase["geometric_mean"] for phase in report.data["ratios"].values()]
    assert ratios == pytest.approx([6 / 2, 3 / 6])


def test_a_fresh_process_reports_its_own_peak() -> None:
    _, small = in_fresh_process(partial(np.linalg.norm, [1.0]))
    _, large = in_fresh_process(partial(np.sum, np.ones(2**23)))
    assert large - small > 50


def test_missing_data_is_skipped_with_the_reason(
    monkeypatch: pytest.MonkeyPatch, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.setenv("SEPARATRIX_DATA", str(tmp_path))
    monkeypatch.setenv("SEPARATRIX_FASHION_MNIST", str(tmp_path))
    main(["svm", "--json", str(tmp_path / "out.json")])
    assert "Skipped spam: spam.csv is not in SEPARATRIX_DATA" in capsys.readouterr().out
    skipped = json.loads((tmp_path / "out.json").read_text())["suites"]["svm"]["skipped"]
    assert list(skipped) == list(suite("svm").WORKLOADS)
    with pytest.raises(Unavailable, match="a9a is not in"):
        in_fresh_process(partial(load, "a9a"))


def test_a_fallback_of_intelex_is_noticed() -> None:
    pytest.importorskip("sklearnex")
    from sklearnex.svm import SVC

    X, y = np.eye(4), [0, 0, 1, 1]
    with own_code_only():
        SVC().fit(X, y).predict(X)
    with pytest.raises(Unavailable, match="did not run its own code"), own_code_only():
        SVC(kernel="precomputed").fit(X, y)
