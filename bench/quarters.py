#!/usr/bin/env python3
"""Holds `query trend` to a count of Apache Ozone's quarters that is made from its CSV, with no SQL.

The table has a row for each run of a test class, with the columns launch, created_at, sha, test_class and
status. Prints a Markdown table, and exits 1 if a figure differs.
"""

import argparse
import csv
import gzip
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

COLUMNS = {"launch_id": "launch", "launch_time": "created_at", "name": "test_class", "commit_sha": "sha"}
FIGURES = ["launches", "red_launches", "red_by_flakes", "flaky_cases", "new_flakes"]

# Its time, its id and its commit.
Launch = tuple[str, str, str]


def quarter(time: str) -> str:
    return f"{time[:4]}-{(int(time[5:7]) - 1) // 3 * 3 + 1:02}-01"


def flakes(runs: list[tuple[Launch, bool]], rebuilds: set[Launch], retried: set[Launch]) -> set[Launch]:
    """Of one class's runs, oldest first and each with whether it failed, those that docs/trend.md calls flakes."""
    passed = {launch[2] for launch, failed in runs if not failed}
    main = [run for run in runs if run[0] not in rebuilds]
    streaks = [list(same) for failed, same in groupby(enumerate(main), key=lambda run: run[1][1]) if failed]
    ended = [streak for streak in streaks if len(streak) < 10 and streak[-1][0] < len(main) - 1]
    found = {launch for launch, failed in runs if failed and launch in rebuilds and launch[2] in passed}
    # By launch, its place among the runs on main and the failures that followed it.
    flakes_at = {launch: (sum(other < launch for other, _ in main) - 1, 0) for launch in found}
    for streak in (streak for streak in streaks if len(streak) < 10):
        proven = {launch: (place, 0) for place, (launch, _) in streak if launch[2] in passed}
        found |= set(proven)
        flakes_at |= proven
    flakes_at |= {streak[0][1][0]: (streak[0][0], len(streak) - 1) for streak in ended}
    for streak in (streak for streak in streaks if len(streak) < 10):
        own = streak[0][1][0] if streak in ended else None
        for place, (launch, _) in streak:
            near = [more for other, (at, more) in flakes_at.items() if abs(at - place) <= 100 and other != own]
            repeats = (sum(near) + 0.5) / (len(near) + sum(near) + 2)
            is_single = own and len(streak) == 1 and (launch not in retried or near)
            if is_single or len(near) >= 2 and repeats ** (len(streak) - 1) >= 0.002:
                found.add(launch)
    return found


def count(table: Path) -> dict[str, Counter[str]]:
    """Each quarter's figures, and `proven`: its red launches in which every failed class passed on that commit."""
    attempts: dict[str, dict[Launch, list[bool]]] = defaultdict(lambda: defaultdict(list))
    launches: set[Launch] = set()
    with gzip.open(table, "rt", newline="") as text:
        for row in csv.DictReader(text):
            launches.add(launch := (row["created_at"], row["launch"], row["sha"]))
            if row["status"] != "skip":
                attempts[row["test_class"]][launch].append(row["status"] != "pass")
    began: dict[str, str] = {}
    rebuilds, newest = set(), ""
    for launch in sorted(launches):
        newest = max(newest, began.setdefault(launch[2], launch[0]))
        if began[launch[2]] < newest:
            rebuilds.add(launch)

    figures: dict[str, Counter[str]] = defaultdict(Counter)
    failures: dict[Launch, list[tuple[bool, bool]]] = defaultdict(list)
    for tries in attempts.values():
        runs = sorted((launch, failed[-1]) for launch, failed in tries.items())
        passed = {launch[2] for launch, failed in runs if not failed}
        retried = {launch for launch, failed in tries.items() if len(failed) > 1 and any(failed)}
        flaked = flakes(runs, rebuilds, retried) | {launch for launch in retried if not tries[launch][-1]}
        for launch in (launch for launch, failed in runs if failed):
            failures[launch].append((launch in flaked, launch[2] in passed))
        for place, period in enumerate(sorted({quarter(launch[0]) for launch in flaked})):
            figures[period].update(flaky_cases=1, new_flakes=place == 0)
    for launch in launches:
        red = failures.get(launch, [])
        by_flakes, proven = (bool(red) and all(failure[mark] for failure in red) for mark in (0, 1))
        figures[quarter(launch[0])].update(launches=1, red_launches=bool(red), red_by_flakes=by_flakes, proven=proven)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="ozone.csv.gz")
    parser.add_argument("--flakehouse", default="flakehouse", help="the flakehouse binary")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        command = [options.flakehouse, "--store", store, "--output", "json"]
        columns = [f"--column={ours}={theirs}" for ours, theirs in COLUMNS.items()]
        subprocess.run([*command, "import", options.table, *columns], check=True, capture_output=True)
        trend = json.loads(subprocess.check_output([*command, "query", "trend", "period=quarter"]))
    counted = count(options.table)
    differs = [row["period"] for row in trend] != sorted(counted)
    print(f"| quarter | {' | '.join(FIGURES)} | proven |\n{'|---' * (len(FIGURES) + 2)}|")
    for row in trend:
        own = counted[row["period"]]
        cells = [f"{row[name]}" + f" (counted: {own[name]})" * (row[name] != own[name]) for name in FIGURES]
        differs |= any(row[name] != own[name] for name in FIGURES)
        print(f"| {row['period']} | {' | '.join(cells)} | {own['proven']:d} |")
    sys.exit(differs)


if __name__ == "__main__":
    main()
