"""The generic core, with made-up times."""

import ast
import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from subprocess import CalledProcessError

import numpy as np
import pytest

import benchmarks
from benchmarks import Unavailable, rounds
from benchmarks.__main__ import main
from benchmarks.command import command
from benchmarks.datasets import load
from benchmarks.intelex import own_code_only
from benchmarks.process import in_fresh_process
from benchmarks.report import Report
from benchmarks.rounds import OURS, BestTimes, Outcome, Stoppable, Variants, run_interleaved
from benchmarks.suites import select, suite


@pytest.fixture
def in_this_process(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("in_fresh_process", "in_warm_process"):
        monkeypatch.setattr(rounds, name, lambda job, forked: (job(), 1.0))


def test_names_pick_suites_and_workloads() -> None:
    assert select(["svm"]) == {"svm": list(suite("svm").WORKLOADS)}
    assert select(["svm/dna", "svm/spam"]) == {"svm": ["spam", "dna"]}
    assert select(["letter"])["svm"] == ["letter"]
    with pytest.raises(LookupError, match="svm/spasm"):
        select(["spam", "svm/spasm"])


@pytest.mark.usefixtures("in_this_process")
def test_later_rounds_repeat_only_the_fastest_variants() -> None:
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
    measurements, skipped = run_interleaved("w", libraries, 3)
    assert "".join(order) == "oabc" + 2 * "ocb"
    assert skipped == {"other": "not installed"}
    assert measurements["peer"].model == "c"

    report = Report()
    report.add_ratios("fit", {"w": measurements})
    report.add_ratios("predict", {"w": measurements})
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


def test_extras_run_only_when_named() -> None:
    extra = "bank-linear-1000"
    assert extra not in select([])["svm_kernels"] + select(["svm_kernels"])["svm_kernels"]
    assert select([extra, f"svm_kernels/{extra}"]) == {"svm_kernels": [extra]}


@pytest.mark.parametrize(
    ("seconds", "once_above", "runs"),
    [((2.1, 2.1), 20, 1), ((2.1, 1.9), 20, 3), ((1.9, 2.1), 20, 3), ((1.5, 1.5), 1.4, 1)],
)
@pytest.mark.usefixtures("in_this_process")
def test_a_peer_runs_once_if_far_slower_in_every_phase_or_too_long(
    seconds: tuple[float, float], once_above: float, runs: int
) -> None:
    def taking(fit: float, predict: float) -> Variants:
        return {"": lambda: Outcome({"fit": fit, "predict": predict})}

    libraries = {OURS: taking(30, 30), "slow": taking(*seconds), "fast": taking(1, 1)}
    measurements, _ = run_interleaved("w", libraries, 3, once_above=once_above)
    assert [len(each.timings["fit"].runs) for each in measurements.values()] == [3, runs, 3]
    report = Report()
    report.add_ratios("fit", {"w": measurements})
    assert ("†" in report.markdown()) == (runs == 1)


@pytest.mark.usefixtures("in_this_process")
def test_a_stopped_peer_sets_no_best_time_and_gives_a_lower_bound() -> None:
    seen = []

    def stoppable(outcome: Outcome) -> Stoppable:
        return Stoppable(lambda best: seen.append(best) or outcome)

    libraries = {
        OURS: {"": lambda: Outcome({"fit": 2.0})},
        "a": {
            "1": stoppable(Outcome({"fit": 9.0}, "model")),
            "2": stoppable(Outcome({"fit": 6.0}, None, "fit")),
        },
        "b": {"1": stoppable(Outcome({"fit": 7.0}, None, "fit"))},
    }
    measurements, _ = run_interleaved("w", libraries, 3)
    ours, a = {"fit": 2.0}, {"fit": 9.0}
    assert seen == [BestTimes(ours, {}, {}), BestTimes(ours, a, {}), BestTimes(ours, {}, a)]
    assert measurements["a"].model == "model"
    report = Report()
    report.add_ratios("fit", {"w": measurements})
    assert report.data["ratios"]["fit"]["lower_bounds"] == ["w"]
    assert "| > 6.00 | > 7.00 | > 3.00 |" in report.markdown()


def test_a_job_over_its_limit_is_stopped_and_one_within_it_is_not() -> None:
    def job(limit: float, body: str) -> Callable[[], object]:
        code = f"from benchmarks.process import limited\nwith limited({limit}, 'stopped'): {body}"
        return partial(exec, code, {})

    assert in_fresh_process(job(0.01, "sum(range(10**15))"))[0] == "stopped"  # It holds the GIL.
    assert in_fresh_process(job(1000, "pass"))[0] is None
    with pytest.raises(CalledProcessError):  # A failure must not pass for slowness.
        in_fresh_process(job(1000, "1 / 0"))


def test_a_run_cut_short_keeps_its_finished_workloads(
    monkeypatch: pytest.MonkeyPatch, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    answers = [([[1.0, 10.0], [1.0, 12.0], [3.0, 50.0]], 0.0)]

    def measure(*_: object, **__: object) -> object:
        if not answers:
            raise KeyboardInterrupt
        return answers.pop()

    monkeypatch.setattr(suite("growth"), "in_warm_process", measure)
    with pytest.raises(KeyboardInterrupt):
        main(["growth", "--json", str(tmp_path / "out.json")])
    kept = json.loads((tmp_path / "out.json").read_text())["suites"]["growth"]["workloads"]
    assert list(kept) == ["logistic-regression"]
    assert kept["logistic-regression"]["growth"] == 12
    assert kept["logistic-regression"]["exponent"] == pytest.approx(np.log10(12))
    assert "| logistic-regression |" in capsys.readouterr().out


def test_a_command_gives_its_output_or_its_complaint() -> None:
    assert command("--version").startswith("separatrix ")
    with pytest.raises(RuntimeError, match=r"(?s)exit status 2: .*--no-such-flag"):
        command("--no-such-flag")


def test_what_the_suites_import_from_the_library_exists() -> None:
    """They import inside measured processes, which no test starts."""
    imports = {
        (node.module, alias.name)
        for path in Path(benchmarks.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("separatrix")
        for alias in node.names
    }
    assert ("separatrix", "SVC") in imports
    for module, name in imports:
        assert hasattr(import_module(module), name) or find_spec(f"{module}.{name}")
