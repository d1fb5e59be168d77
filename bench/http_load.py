#!/usr/bin/env python3
"""Measures repeated reads over HTTP against /healthz with wrk, and checks that none is stale.

    python3 bench/http_load.py target/release/flakehouse STORE

STORE is a folder. The server runs on a copy of it, because the check adds launches.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

from measure import serving

TARGET = 0.25
ROUTES = ("queries/overview", "queries/flagged", "defects?status=open")


@dataclass(frozen=True)
class Answer:
    status: int
    etag: str
    body: bytes


def get(address: str, path: str, etag: str = "") -> Answer:
    with closing(HTTPConnection(address)) as connection:
        connection.request("GET", path, headers={"If-None-Match": etag} if etag else {})
        response = connection.getresponse()
        return Answer(response.status, response.getheader("ETag", ""), response.read())


def require(holds: bool, failure: str) -> None:
    if not holds:
        sys.exit(f"failed: {failure}")


def wrk(url: str, seconds: int, etag: str = "") -> list[str]:
    header = ["--header", f"If-None-Match: {etag}"] if etag else []
    return ["wrk", "--threads", "1", "--connections", "64", "--timeout", "30", "--duration", str(seconds), *header, url]


def rate(command: list[str]) -> float:
    report = subprocess.check_output(command, text=True)
    require("Non-2xx" not in report and "Socket errors" not in report, f"some requests failed:\n{report}")
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])


def measure(address: str, paths: list[str], seconds: int, rounds: int) -> None:
    loads = {("/healthz", ""): len(get(address, "/healthz").body)}
    for path in paths:
        answer = get(address, path)
        require(answer.status == 200, f"{path} answered {answer.status}")
        require(get(address, path, answer.etag).status == 304, f"{path} did not honour its ETag")
        loads |= {(path, answer.etag): 0, (path, ""): len(answer.body)}
    # The loads take turns, so that a slow minute falls on all of them.
    turns = [[rate(wrk(f"http://{address}{path}", seconds, etag)) for path, etag in loads] for _ in range(rounds)]
    rates = [statistics.median(each) for each in zip(*turns, strict=True)]
    print(f"| route | status | body bytes | requests a second | of /healthz (target {TARGET}) |\n|---|---|--:|--:|--:|")
    for ((path, etag), size), found in zip(loads.items(), rates, strict=True):
        ratio = f"{found / rates[0]:.2f}" + (" (missed)" if found < TARGET * rates[0] else "")
        print(f"| `{path}` | {304 if etag else 200} | {size:,} | {found:,.0f} | {ratio} |")


def check_freshness(command: list[str], address: str, paths: list[str], scratch: Path, rounds: int) -> None:
    """Another process flags a new case while wrk keeps the cache hot. The very next answers must have it."""
    settings = json.loads(subprocess.check_output([*command, "--output", "json", "settings", "show"]))[0]
    with subprocess.Popen(wrk(f"http://{address}{paths[-1]}", 3600), stdout=subprocess.DEVNULL) as load:
        try:
            for turn in range(rounds):
                name, tags = f"freshness probe {turn}", [get(address, path).etag for path in paths]
                rows = (f"probe-{turn}-{n},{name},{('passed', 'failed')[n % 2]}" for n in range(settings["window"]))
                table = scratch / f"probe-{turn}.csv"
                table.write_text("\n".join(["launch_id,name,status", *rows]))
                subprocess.run([*command, "import", table], check=True, stdout=subprocess.DEVNULL)
                for path, tag in zip(paths, tags, strict=True):
                    answer = get(address, path, tag)
                    lists_it = "overview" in path or name.encode() in answer.body
                    require(answer.status == 200 and lists_it, f"{path} was stale after a refresh")
        finally:
            load.terminate()
    print(f"\nETags hold, and no answer was stale after any of {rounds} refreshes by another process under load.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("store", type=Path)
    parser.add_argument("--project", default="default")
    parser.add_argument("--seconds", type=int, default=3, help="the length of each wrk run")
    parser.add_argument("--rounds", type=int, default=3, help="the runs of each load, whose median is shown")
    options = parser.parse_args()
    paths = [f"/v1/projects/{quote(options.project, safe='')}/{route}" for route in ROUTES]
    with tempfile.TemporaryDirectory() as scratch:
        store = shutil.copytree(options.store, Path(scratch, "store"))
        command = [options.binary, "--store", str(store), "--project", options.project]
        with serving(command) as address:
            measure(address, paths, options.seconds, options.rounds)
            check_freshness(command, address, paths, Path(scratch), options.rounds)


if __name__ == "__main__":
    main()
