"""The chart, from made-up ratios."""

import json
from pathlib import Path
from typing import Any

import pytest

from benchmarks.chart import GROUPS, Row, draw, main, rows_of
from benchmarks.suites import SUITES


def record(ratios: dict[str, float], *bounds: str) -> dict[str, Any]:
    return {"suites": {"svm": {"ratios": {"fit": {"workloads": ratios, "lower_bounds": bounds}}}}}


def test_every_group_belongs_to_a_suite() -> None:
    assert {group.suite for group in GROUPS} <= set(SUITES)


def test_a_later_run_prevails_and_the_mean_follows() -> None:
    runs = [record({"a": 100, "b": 8}, "b"), record({"a": 0.5})]
    _, a, b, mean = rows = rows_of(GROUPS[0], runs)
    assert (a, b) == (Row("a", 0.5), Row("b", 8, True))
    assert mean[1:] == (pytest.approx(2), True)
    assert rows_of(GROUPS[1], runs) == []

    (axes,) = draw([rows]).axes
    assert [bar.get_x() + bar.get_width() for bar in axes.patches] == pytest.approx([0.5, 8, 2])
    slower, faster, faster_mean = (bar.get_facecolor() for bar in axes.patches)
    assert slower != faster == faster_mean


def test_the_command_draws_or_says_why_not(
    tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    results, out = tmp_path / "results.json", tmp_path / "images" / "speed.svg"
    for text, complaint in (("[]", "is not a file that"), ('{"suites": {}}', "hold no ratio")):
        results.write_text(text)
        with pytest.raises(SystemExit):
            main([str(results), "--out", str(out)])
        assert complaint in capsys.readouterr().err
    results.write_text(json.dumps(record({r"$\bad$": 7.0})))
    main([str(results), "--out", str(out)])
    assert "7.00" in out.read_text()
