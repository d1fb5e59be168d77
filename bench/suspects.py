#!/usr/bin/env python3
"""Scores `suspects` on real suites with known culprits, as record_orders.py writes them, and on flakes that ignore order.

Prints a Markdown table.
"""

import argparse
import csv
import gzip
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from measure import Store

Suite = dict[str, Any]
Test = tuple[str, str | None]


def suspects(binary: Path, suite: Suite) -> dict[Test, list[Test]]:
    """Each accused flake's suspects, the first one first."""
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "runs.csv").open("w") as file:
            table = csv.writer(file)
            table.writerow(["launch_id", "suite", "name", "position", "status"])
            for launch, run in enumerate(suite["runs"]):
                for position, test in enumerate(run["order"]):
                    status = "failed" if str(test) in run["failed"] else "skipped" if test in run["skipped"] else "ok"
                    table.writerow([launch, *suite["tests"][test], position, status])
        store, found = Store(binary, Path(folder, "store")), defaultdict(list)
        store.run("import", file.name)
        for row in store.rows("SELECT suite, name, other_suite, other_name FROM suspects ORDER BY rank, other_name"):
            found[row[:2]].append(row[2:])
        return found


def score(binary: Path, suite: Suite) -> list[int]:
    """Of the flakes with a known culprit: all, those with it first, with only its suite first, and with another first."""
    found, tests = suspects(binary, suite), [tuple(test) for test in suite["tests"]]
    counts = [0, 0, 0, 0]
    for test, truth in suite["truth"].items():
        if culprits := [tests[culprit] for culprit in truth["culprits"]]:
            counts[0] += 1
            if named := found.get(tests[int(test)]):
                in_suite = any((suite, None) in named for suite, _ in culprits)
                counts[1 if named[0] in culprits else 2 if in_suite else 3] += 1
    return counts


def innocent(seed: int) -> Suite:
    """300 shuffled tests, of which 100 fail by luck alone, at rates from 5 to 45%."""
    luck = random.Random(seed)

    def run() -> dict[str, object]:
        failed = [str(test) for test in range(100) if luck.random() < 0.05 + test / 250]
        return {"order": luck.sample(range(300), 300), "failed": failed, "skipped": []}

    return {"tests": [(f"suite {test // 10}", f"test {test}") for test in range(300)], "runs": [run() for _ in range(40)]}


def among_victims(seed: int) -> Suite:
    """30 shuffled tests. In one file, 10 fail by luck, and 10 within two tests after any of three polluters."""
    luck = random.Random(seed)

    def run() -> dict[str, object]:
        order = luck.sample(range(30), 30)
        polluted = [test for place, test in enumerate(order) if {21, 22, 23} & set(order[max(place - 2, 0) : place])]
        failed = [test for test in range(20) if (test in polluted if test % 2 else luck.random() < 0.05 + test / 45)]
        return {"order": order, "failed": list(map(str, failed)), "skipped": []}

    tests = [(f"test_{test // 20}.Test{test // 5}", f"{'victim' if test % 2 else 'lucky'} {test}") for test in range(30)]
    return {"tests": tests, "runs": [run() for _ in range(40)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="flakehouse")
    parser.add_argument("suites", type=Path, nargs="*", help="files of record_orders.py")
    parser.add_argument("--innocent", type=int, default=20, help="how many suites to make of 100 flakes that ignore order")
    options = parser.parse_args()
    print("| suite | flakes with a culprit | it is first | its suite is | another is |\n|---|--:|--:|--:|--:|")
    for path in options.suites:
        counts = score(options.binary, json.loads(gzip.decompress(path.read_bytes())))
        print(f"| {path.name.removesuffix('.json.gz')} | {' | '.join(map(str, counts))} |")
    accused = sum(len(suspects(options.binary, innocent(seed))) for seed in range(options.innocent))
    print(f"\n{accused} of {100 * options.innocent} flakes that ignore order have a suspect.")
    mixed = [name for seed in range(5 * options.innocent) for _, name in suspects(options.binary, among_victims(seed))]
    accused = sum(str(name).startswith("lucky") for name in mixed)
    print(f"So do {accused} of {50 * options.innocent} that share a small suite's file with as many victims.")


if __name__ == "__main__":
    main()
