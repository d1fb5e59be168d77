#!/usr/bin/env python3
"""Scores the verdict, `flake_chance` and the gate on WebKit's history, by what each test did next.

The history is gzipped text: a line for each test and a letter for each build. `.` passed, `-` has no result,
a capital failed (one letter for each way of failing), and a small letter passed on retry. Prints Markdown.
"""

import argparse
import csv
import gzip
import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from pathlib import Path

from verdicts import Store

# Verdicts are scored at every tenth build that has 200 before it and 100 after it.
PAST, FUTURE, STRIDE = 200, 100, 10
BANDS = [0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 1]


@dataclass
class Test:
    results: dict[int, str]
    flakes: set[int]
    tenth_failures: list[int]

    @classmethod
    def read(cls, line: str) -> "Test":
        """A flake is a pass on retry, or one or two failures between passes."""
        results = {build: letter for build, letter in enumerate(line) if letter != "-"}
        test = cls(results, {build for build, letter in results.items() if letter.islower()}, [])
        stretches = [(failed, list(builds)) for failed, builds in groupby(results, lambda at: results[at].isupper())]
        for place, (failed, builds) in enumerate(stretches):
            if failed and place > 0 and len(builds) <= 2 and place + 1 < len(stretches):
                test.flakes.add(builds[0])
            if failed and place > 0 and len(builds) >= 10 and builds[0] >= PAST:
                test.tenth_failures.append(builds[9])
        return test

    def flakes_in(self, start: int, end: int) -> int:
        return sum(start <= build < end for build in self.flakes)

    def stays_broken(self, start: int) -> bool:
        coming = [self.results[build] for build in range(start, start + FUTURE) if build in self.results]
        return sum(letter.isupper() for letter in coming[:10]) >= 9


def attempts(tests: list[Test]) -> Iterator[tuple[object, ...]]:
    yield "launch_id", "launch_time", "commit_sha", "suite", "name", "status", "message"
    for name, test in enumerate(tests):
        for build, letter in test.results.items():
            run = build, (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=build)).isoformat(), build, "webkit", name
            if letter != ".":
                yield *run, "failed", letter.upper()
            if not letter.isupper():
                yield *run, "passed", ""


def forecasts(store: Store, builds: int) -> dict[int, list[tuple[str, float]]]:
    """Each test's verdict and chance as they stood before each build."""
    rows = json.loads(store.run("sql", "SELECT name, launch_id, verdict, flake_chance FROM verdict_history"))
    after: dict[int, dict[int, tuple[str, float]]] = defaultdict(dict)
    for row in rows:
        after[int(row["name"])][int(row["launch_id"])] = row["verdict"], row["flake_chance"]
    before = {name: [("unknown", 0.0)] for name in after}
    for name, said in before.items():
        for build in range(builds):
            said.append(after[name].get(build, said[-1]))
    return before


def excused(store: Store, tests: list[Test], failures: list[tuple[int, int]]) -> str:
    """How many of these failures, each a build and a test, the gate excuses."""
    report, count = store.path.with_name("report.xml"), 0
    for build, group in groupby(sorted(failures), lambda failure: failure[0]):
        element = '<testcase classname="webkit" name="{}"><failure message="{}"/></testcase>'
        cases = "".join(element.format(name, tests[name].results[build]) for _, name in group)
        report.write_text(f"<testsuite>{cases}</testsuite>")
        command = store.command("gate", str(report), f"--launch={build}", f"--commit={build}", "--branch=main")
        done = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
        count += sum(row["excused"] for row in json.loads(done.stdout))
    return f"{count} of {len(failures)}"


def print_verdicts(tests: list[Test], said: dict[int, list[tuple[str, float]]], cuts: range) -> None:
    def where(holds: Callable[[int, int], bool]) -> set[tuple[int, int]]:
        return {(name, cut) for name in said for cut in cuts if holds(name, cut)}

    flaky = where(lambda name, cut: tests[name].flakes_in(cut, cut + FUTURE) >= 2)
    broken = where(lambda name, cut: tests[name].stays_broken(cut))
    print("| call | precision | recall |\n|---|---|---|")
    for call, called, true in [
        ("`flaky`", where(lambda name, cut: said[name][cut][0] == "flaky"), flaky),
        ("`broken`", where(lambda name, cut: said[name][cut][0] == "broken"), broken),
        ("three flakes in the last 100 builds", where(lambda name, cut: tests[name].flakes_in(cut - 101, cut - 1) >= 3), flaky),
    ]:
        print(f"| {call} | {len(called & true) / len(called):.3f} | {len(called & true) / len(true):.3f} |")


def print_calibration(tests: list[Test], said: dict[int, list[tuple[str, float]]], builds: range) -> None:
    runs = [(said[name][at][1], at in tests[name].flakes) for name in said for at in builds if at in tests[name].results]
    print("\n| `flake_chance` | runs | predicted | observed |\n|---|---|---|---|")
    for low, high in pairwise(BANDS):
        if band := [run for run in runs if low <= run[0] < high]:
            predicted, observed = (sum(column) / len(band) for column in zip(*band, strict=True))
            print(f"| {low:.1%} to {high:.1%} | {len(band):,} | {predicted:.2%} | {observed:.2%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("history", type=Path)
    parser.add_argument("--flakehouse", default="flakehouse", help="the flakehouse binary")
    args = parser.parse_args()
    lines = gzip.decompress(args.history.read_bytes()).decode().split()
    tests, builds = [Test.read(line) for line in lines], len(lines[0])
    cuts = range(PAST, builds - FUTURE, STRIDE)

    with tempfile.TemporaryDirectory() as scratch:
        store, table = Store(args.flakehouse, Path(scratch, "store")), Path(scratch, "history.csv")
        with table.open("w", newline="") as out:
            csv.writer(out).writerows(attempts(tests))
        store.run("import", str(table))
        store.run("compact")
        said = forecasts(store, builds)
        print_verdicts(tests, said, cuts)
        print_calibration(tests, said, range(PAST, builds - STRIDE))
        flakes = [(at, name) for name, test in enumerate(tests) for at in test.flakes & set(cuts[::3])]
        red = [(at, name) for at, name in flakes if tests[name].results[at].isupper()]
        print("\nFlakes excused:", excused(store, tests, red))
        tenths = [(at, name) for name, test in enumerate(tests) for at in test.tenth_failures]
        print("Tenth failures in a row excused:", excused(store, tests, tenths))


if __name__ == "__main__":
    main()
