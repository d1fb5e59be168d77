#!/usr/bin/env python3
"""Times a scheduler and two executors on loopback against one process, on the same cores and store.

Prints a Markdown table. It recomputes the project, so give it a store made for benchmarks.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

ATTEMPTS = "SELECT count(*) AS attempts FROM attempts"
STATE = """
SELECT case_id, executions, failures, flagged, defect_id, status
FROM case_scores LEFT JOIN defects USING (case_id) ORDER BY case_id, defect_id
"""
JOBS = {
    "`recompute`": ["recompute"],
    "flagged runs in `score_history`": ["sql", "SELECT count(*) AS runs FROM score_history WHERE flagged"],
    "attempts by status": ["sql", "SELECT status, count(*) AS attempts FROM attempts GROUP BY 1 ORDER BY 1"],
}


def run(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextlib.contextmanager
def node(command: list[str], ready: str) -> Iterator[str]:
    """Runs a server until it logs `ready`, and gives its address."""
    environment = os.environ | {"RUST_LOG": "error,ballista_executor::execution_loop=info"}
    process = subprocess.Popen([*command, "--listen=127.0.0.1:0"], stderr=subprocess.PIPE, text=True, env=environment)
    try:
        log = process.stderr
        assert log is not None
        start = ""
        while ready not in start:
            start += log.readline() or sys.exit(f"{command[1]} stopped:\n{start}")
        warnings = (line for line in log if " INFO " not in line)
        threading.Thread(target=sys.stderr.writelines, args=[warnings], daemon=True).start()
        yield start.splitlines()[0].removeprefix("Listening on ")
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def two_executors(binary: str, cores: int) -> Iterator[list[str]]:
    """Runs a scheduler and two executors of `cores` each, and gives the flag that names the scheduler."""
    with contextlib.ExitStack() as nodes:
        scheduler = ["--scheduler", nodes.enter_context(node([binary, "scheduler"], "Listening on"))]
        for _ in range(2):
            nodes.enter_context(node([binary, "executor", *scheduler, f"--cores={cores}"], "poll work loop"))
        yield scheduler


def timed(command: list[str], runs: int) -> tuple[float, str]:
    """The median seconds, and the last output."""
    seconds, output = [], ""
    for _ in range(runs):
        start = time.perf_counter()
        output = run(command)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flakehouse", help="the flakehouse binary")
    parser.add_argument("cluster", help="the flakehouse-cluster binary")
    parser.add_argument("store", help="a folder or URL")
    parser.add_argument("--project", default="default")
    parser.add_argument("--runs", type=int, default=3, help="of each job; the median counts (default: 3)")
    parser.add_argument("--partitions", default="4", help="of the cluster's jobs (default: 4)")
    args = parser.parse_args()

    cores = max((os.cpu_count() or 2) // 2, 1)
    options = ["--store", args.store, "--project", args.project, "--output", "json"]
    local = [args.flakehouse, *options]
    attempts = json.loads(run([*local, "sql", ATTEMPTS]))[0]["attempts"]
    if attempts == 0:
        sys.exit(f"{args.store} has no attempts in the project {args.project}")
    run([*local, "refresh"])

    with two_executors(args.cluster, cores) as scheduler:
        print(f"{attempts:,} attempts, {2 * cores} cores, the median of {args.runs}.\n")
        print("| job | one process | two executors | overhead | attempts a second on one executor core |")
        print("|---|---|---|---|---|")
        for name, job in JOBS.items():
            results = []
            for command in [*local, *job], [args.cluster, *options, *job, *scheduler, "--partitions", args.partitions]:
                seconds, output = timed(command, args.runs)
                results.append((seconds, run([*local, "sql", STATE]) if job == ["recompute"] else output))
            (alone, expected), (clustered, found) = results
            if found != expected:
                sys.exit(f"the cluster's result differs for {name}")
            rate = attempts / clustered / (2 * cores)
            print(
                f"| {name} | {alone:.2f} s | {clustered:.2f} s | {clustered / alone:.1f}× | {rate:,.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
