#!/usr/bin/env python3
"""Compares the verdict with simpler detectors, on simulated histories and on Apache Ozone's.

Prints a Markdown table. Needs the `flakehouse` and `flakehouse-sim` binaries and the `duckdb` package.
"""

import argparse
import csv
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import duckdb

# Five times the simulator's default shares, in the same proportions, for more failing cases a second.
MIX = ["--flaky=0.2", "--fixed-flakes=0.075", "--regressed=0.025", "--fixed=0.2", "--changing=0.5"]

# The last verdict and score read only a case's last 210 runs on main, so earlier launches need no import.
IMPORTED_LAUNCHES = 300

# The rivals see the same 200 runs as the verdict, unless their name says otherwise.
RIVALS = """
WITH runs AS (
    SELECT
        suite, name, launch_time, launch_id,
        CAST(status NOT LIKE 'pass%' AS BIGINT) AS failed,
        CAST(failed <> LAG(failed) OVER (PARTITION BY suite, name ORDER BY launch_time, launch_id) AS BIGINT) AS flipped,
        MAX(failed) OVER same_commit - MIN(failed) OVER same_commit AS contradicted
    FROM history
    WHERE status NOT LIKE 'skip%'
    WINDOW same_commit AS (PARTITION BY suite, name, commit_sha ORDER BY launch_time, launch_id ROWS UNBOUNDED PRECEDING)
)
SELECT
    suite, name, launch_time, launch_id,
    SUM(flipped) OVER recent >= 0.02 * COUNT(*) OVER recent AS flip_rate,
    SUM(contradicted) OVER recent > 0 AS same_commit,
    SUM(failed) OVER recent >= 2 AS failed_twice,
    SUM(failed) OVER so_far >= 2 AS ever_failed_twice
FROM runs
WINDOW recent AS (PARTITION BY suite, name ORDER BY launch_time, launch_id ROWS 199 PRECEDING),
    so_far AS (PARTITION BY suite, name ORDER BY launch_time, launch_id ROWS UNBOUNDED PRECEDING)
"""
RIVAL_NAMES = {
    "flip_rate": "flip rate of 2% or more",
    "same_commit": "passed and failed on one commit",
    "failed_twice": "failed twice",
    "ever_failed_twice": "failed twice, in all history",
}
RULE, VERDICT = "the minority rule", "**the verdict**"

Case = tuple[str, str]
Calls = dict[str, set[Case]]


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute("SET enable_progress_bar = false")


@dataclass
class Store:
    binary: str
    path: Path

    def command(self, *args: str) -> list[str]:
        return [self.binary, "--store", str(self.path), "--output", "json", *args]

    def run(self, *args: str) -> str:
        return subprocess.run(self.command(*args), check=True, stdout=subprocess.PIPE, text=True).stdout

    def cases(self, table: str, condition: str) -> set[Case]:
        rows = json.loads(self.run("sql", f"SELECT DISTINCT suite, name FROM {table} WHERE {condition}"))
        return {(row["suite"], row["name"]) for row in rows}

    def calls(self, history: duckdb.DuckDBPyRelation, *, ever: bool) -> Calls:
        """The cases that each detector calls flaky: after any launch, or after the last."""
        pick = "bool_or({})" if ever else "arg_max({}, launch_time)"
        picks = ", ".join(pick.format(rival) for rival in RIVAL_NAMES)
        rows = history.query("history", f"SELECT suite, name, {picks} FROM ({RIVALS}) GROUP BY ALL").fetchall()
        return {
            RULE: self.cases("score_history" if ever else "case_scores", "flagged"),
            **{label: {row[:2] for row in rows if row[at]} for at, label in enumerate(RIVAL_NAMES.values(), 2)},
            VERDICT: self.cases("verdict_history" if ever else "case_verdicts", "verdict = 'flaky'"),
        }


def simulate(args: argparse.Namespace, launches: int, seed: int, folder: Path) -> tuple[set[Case], Calls]:
    """One history's true flakes, and what each detector calls flaky at its end."""
    whole, last, truth = (f"{folder}/{launches}-{seed}-{name}" for name in ("all.parquet", "last.parquet", "truth.csv"))
    size = [f"--seed={seed}", f"--cases={args.cases}", f"--launches={launches}"]
    subprocess.run([args.sim, *size, *MIX, f"--out={whole}", f"--truth={truth}"], check=True)
    with open(truth, newline="") as table:
        flaky = {(row["suite"], row["name"]) for row in csv.DictReader(table) if row["kind"] == "flaky"}
    history = connect().read_parquet(whole)
    history.filter(f"CAST(split_part(launch_id, '-', 2) AS INT) > {launches - IMPORTED_LAUNCHES}").write_parquet(last)
    store = Store(args.flakehouse, folder / f"{launches}-{seed}")
    store.run("import", last)
    return flaky, store.calls(history, ever=False)


def simulated(launches: int, trials: list[tuple[set[Case], Calls]]) -> tuple[str, dict[str, str]]:
    """A column's heading, and each detector's precision and recall over all the seeds."""
    flakes = sum(len(flaky) for flaky, _ in trials)
    cells = {}
    for detector in trials[0][1]:
        right = sum(len(calls[detector] & flaky) for flaky, calls in trials)
        called = sum(len(calls[detector]) for _, calls in trials)
        cells[detector] = f"{right / max(called, 1):.3f} / {right / flakes:.3f}"
    return f"{launches:,} launches, {flakes:,} flakes: precision / recall", cells


def ozone(args: argparse.Namespace, folder: Path) -> tuple[str, dict[str, str]]:
    """A column's heading, and how many labelled classes each detector finds among how many it calls."""
    store = Store(args.flakehouse, folder / "ozone")
    columns = ["launch_id=launch", "launch_time=created_at", "name=test_class", "commit_sha=sha"]
    store.run("import", str(args.ozone / "ozone.csv.gz"), *(f"--column={column}" for column in columns))
    with (args.ozone / "ozone-labels.csv").open(newline="") as table:
        labels = {row["class"] for row in csv.DictReader(table)}

    def labelled(cases: set[Case]) -> int:
        return sum(name.rsplit(".", 1)[-1] in labels for _, name in cases)

    history = connect().read_csv(str(args.ozone / "ozone.csv.gz")).project(
        "'' AS suite, test_class AS name, launch AS launch_id, created_at AS launch_time, sha AS commit_sha, status"
    )
    failing = labelled(set(history.filter("status = 'fail'").project("suite, name").fetchall()))
    calls = store.calls(history, ever=True)
    cells = {detector: f"{labelled(cases)} / {len(cases)}" for detector, cases in calls.items()}
    return f"Ozone: found of {failing} / ever called flaky", cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--flakehouse", default="flakehouse", help="the flakehouse binary")
    parser.add_argument("--sim", default="flakehouse-sim", help="the simulator's binary")
    parser.add_argument("--seeds", type=int, nargs="+", default=[201, 202, 203, 204, 205], help="one history each")
    parser.add_argument("--cases", type=int, default=1000, help="cases in a history")
    parser.add_argument("--launches", type=int, nargs="*", default=[1000, 300], help="one column each")
    parser.add_argument("--ozone", type=Path, metavar="FOLDER", help="holds ozone.csv.gz and ozone-labels.csv")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(3) as pool:
        real = [pool.submit(ozone, args, Path(scratch))] if args.ozone else []
        trials = {n: [pool.submit(simulate, args, n, seed, Path(scratch)) for seed in args.seeds] for n in args.launches}
        columns = [simulated(n, [trial.result() for trial in trials[n]]) for n in trials]
        columns += [column.result() for column in real]
    print("| detector |", " | ".join(heading for heading, _ in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for detector in (RULE, *RIVAL_NAMES.values(), VERDICT):
        print(f"| {detector} |", " | ".join(cells[detector] for _, cells in columns), "|")


if __name__ == "__main__":
    main()
