#!/usr/bin/env python3
"""Measures `flakehouse ingest` on large reports that are mostly captured output.

Prints a Markdown table. Needs the `flakehouse` binary, Linux, and no Python package.
"""

import argparse
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TEXT = "GET /cart answered 200 after 12 ms, as it should".ljust(96)


@dataclass
class Shape:
    """A report is `head`, each test's `opening`, `output` many times and `closing`, and `tail`. @ is a test's number."""

    head: str
    opening: str
    output: str
    closing: str
    tail: str


GO = '{"Package":"p","Test":"T@","Action":'
SHAPES = {
    "JUnit": Shape(
        "<testsuite>", '<testcase name="t@"><system-out>', TEXT + "\n", "</system-out></testcase>", "</testsuite>"
    ),
    "Playwright": Shape(
        '{"config":{},"suites":[{"title":"a.ts","specs":[',
        '{"title":"t@","tests":[{"results":[{"status":"passed","stdout":[{"text":"',
        TEXT + "\\n",
        '"}]}]}]},',
        '{"title":"end","tests":[]}]}]}',
    ),
    "pytest's reportlog": Shape(
        '{"$report_type":"SessionStart"}\n',
        '{"$report_type":"TestReport","nodeid":"a.py::t@","when":"call","outcome":"passed","sections":[["stdout","',
        TEXT + "\\n",
        '"]]}\n',
        '{"$report_type":"SessionFinish"}\n',
    ),
    "Go": Shape(
        "",
        GO + '"run"}\n',
        GO + f'"output","Output":"{TEXT}"}}\n',
        GO + '"pass"}\n',
        '{"Package":"p","Action":"pass"}\n',
    ),
    "TAP": Shape("TAP version 13\n", "ok @ - t@\n", f"# {TEXT}\n", "", "1..@\n"),
}


def write(path: Path, shape: Shape, tests: int, megabytes: int) -> None:
    with path.open("w") as report:
        report.write(shape.head)
        for number in range(1, tests + 1):
            opening, output, closing = (
                part.replace("@", str(number)) for part in (shape.opening, shape.output, shape.closing)
            )
            report.write(opening)
            report.writelines(output for _ in range(megabytes * 10**6 // tests // len(output)))
            report.write(closing)
        report.write(shape.tail.replace("@", str(tests)))


def measure(binary: str, shape: Shape, tests: int, megabytes: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report")
        write(report, shape, tests, megabytes)
        start = time.monotonic()
        command = [binary, "--store", f"{scratch}/store", "ingest", "--no-refresh", str(report)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            _, status, usage = os.wait4(child.pid, 0)
            if status != 0 or f"Stored {tests:,} attempt" not in child.communicate()[0]:
                raise SystemExit(f"ingest did not store {tests:,} attempts")
        return f"{time.monotonic() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flakehouse", default="flakehouse", help="the flakehouse binary")
    binary = parser.parse_args().flakehouse
    print("| report | 1 test, 5 MB | 1 test, 500 MB | 100,000 tests, 500 MB |\n|---|---|---|---|")
    for name, shape in SHAPES.items():
        cells = (measure(binary, shape, tests, megabytes) for tests, megabytes in [(1, 5), (1, 500), (100_000, 500)])
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
