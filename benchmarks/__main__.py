"""Run Separatrix beside its peers; print the ratios as Markdown and write them as JSON."""

import argparse
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter

from benchmarks import machine
from benchmarks.report import Report
from benchmarks.rounds import with_peers
from benchmarks.suites import SUITES, select, suite

_RUNS = 3


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    try:
        chosen = select(options.names)
        # A path that cannot be written should fail now, not after the work.
        options.json.parent.mkdir(parents=True, exist_ok=True)
        options.json.open("a").close()
    except (LookupError, OSError) as error:
        parser.error(str(error))

    facts = machine.describe(peer for name in chosen for peer in suite(name).PEERS)
    caveat = "" if options.runs >= _RUNS else ", too few to quote"
    print(
        f"# Benchmark\n\n{machine.in_words(facts)}\nRuns for each median: {options.runs}{caveat}."
    )
    date, results = datetime.now(UTC).isoformat(timespec="seconds"), {}
    record = {"date": date, "machine": facts, "runs": options.runs, "suites": results}
    with_peers.set(not options.alone)
    for name, workloads in chosen.items():
        start, report = perf_counter(), Report()
        try:
            for report in suite(name).run(workloads, options.runs):
                took = {"suite_seconds": perf_counter() - start}
                results[name] = {**report.data, "skipped": report.skipped, **took}
                options.json.write_text(json.dumps(record, indent=2) + "\n")
        finally:  # A run that is cut short still shows what it has.
            print(f"\n## {name}\n\n{report.markdown()}", flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=" ".join(f"Suite {name}: {', '.join(suite(name).WORKLOADS)}." for name in SUITES),
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a suite, a workload or suite/workload; default all",
    )
    parser.add_argument(
        "--json",
        type=Path,
        default=Path("build/benchmark.json"),
        metavar="FILE",
        help="where to write the results; default %(default)s",
    )
    parser.add_argument(
        "--runs", type=int, default=_RUNS, metavar="N", help="runs a median; default %(default)s"
    )
    parser.add_argument(
        "--alone", action="store_true", help="run no peers, except in startup and cluster"
    )
    return parser


if __name__ == "__main__":
    main()
