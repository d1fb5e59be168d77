"""What a person waits for: the gate and the dashboard."""

import json
import subprocess
import sys
import time
from contextlib import AbstractContextManager
from functools import partial
from itertools import product
from pathlib import Path
from urllib.parse import urlencode

from histories import BUSY, UNIFORM, Bench
from http_load import get
from measure import Cost, Failure, Store, rows_of, serving, show, show_ratio
from relay import Relay

LOOSE_UPLOADS = 48


def paths(store: Store) -> dict[str, str]:
    [(case_id,)] = store.rows("SELECT case_id FROM case_scores ORDER BY flaky_score DESC NULLS LAST, case_id LIMIT 1")
    [(launch_id, environment)] = store.rows(
        "SELECT launch_id, environment FROM launches ORDER BY cases DESC, launch_time DESC LIMIT 1"
    )
    # /fixes and /slower show the queries that the part `named` times.
    pages = {
        "overview": "",
        "list of flakes": "/flakes",
        "list of broken cases": "/broken",
        "list of owners": "/owners",
        "list of cases": "/cases",
        "case page": f"/cases/{case_id}",
        "list of launches": "/launches",
        "launch page": f"/launch?{urlencode({'id': launch_id, 'environment': environment})}",
        "list of defects": "/defects",
        "settings page": "/settings",
    }
    return {name: f"/projects/default{path}" for name, path in pages.items()}


def new_server(store: Store, env: dict[str, str] | None = None) -> AbstractContextManager[str]:
    return serving([str(store.binary), "--store", str(store.location)], "--upkeep=0", env=env)


def load(address: str, path: str, showing: str = "") -> float:
    started = time.perf_counter()
    answer = get(address, path)
    seconds = time.perf_counter() - started
    if answer.status != 200:
        raise Failure(f"{path} answered {answer.status}")
    if showing.encode() not in answer.body:
        raise Failure(f"{path} does not show {showing!r}")
    return seconds


def first_request(store: Store, path: str, showing: str = "") -> float:
    with new_server(store) as address:
        return load(address, path, showing)


def gate(store: Store, launch: list[str], env: dict[str, str] | None = None) -> str:
    """Runs the gate, and names it by its failures: with none, it reads no history."""
    return f"gate on {len(rows_of(store.run('gate', *launch, env=env, codes=(0, 1))))} failures"


def cold(bench: Bench) -> None:
    """the gate, and each page as a new server's first request, against DuckDB's plain replay"""
    store, launch = bench.history(BUSY), bench.next_launch(BUSY)
    seconds = bench.median(lambda: store.run("gate", *launch, codes=(0, 1)).seconds, times=3)
    show_ratio(f"the {gate(store, launch)}", seconds, "plain replay", bench.plain_replay, 0.015)
    for name, path in paths(store).items():
        ours = bench.median(first_request, store, path, times=3)
        show_ratio(f"the {name}, cold", ours, "plain replay", bench.plain_replay, 0.015)


def environments(bench: Bench) -> None:
    """the page of a launch that failed in each of 100 environments, against 10"""
    cases, last = bench.scaled(100), 30

    def seconds(count: int) -> float:
        # Each environment has a flake, which fails in every fifth launch and so in the last.
        runs = (
            (launch, f"board {place}", f"case {case}", "passed" if launch % 5 or case != place % cases else "failed")
            for launch, place, case in product(range(1, last + 1), range(count), range(cases))
        )
        store = bench.written(f"environments-{cases}x{count}", runs)
        # A page whose blame was refused still answers, and sooner.
        return bench.median(first_request, store, f"/projects/default/launch?id={last}", "Known flake", times=3)

    show_ratio("the page of a launch in 100 environments, cold", seconds(100), "in 10", seconds(10), 1.5)


def renames(bench: Bench) -> None:
    """case show on a gone case after 3,000 renames in its suite, against 300"""

    def case_show(count: int) -> Cost:
        runs = (
            (launch, "linux", f"{'adds' if launch < 15 else 'can add'} item {case:04} to the cart", "passed")
            for launch, case in product(range(30), range(count))
        )
        cost = bench.written(f"renames-{count}", runs).run("case", "show", "adds item 0007")
        successors = [successor["name"] for successor in json.loads(cost.output)[0]["verdict"]["renamed_cases"]]
        if successors != ["can add item 0007 to the cart"]:
            raise Failure(f"the case's new name is given as {successors}")
        return cost

    few, many = bench.scaled(300), bench.scaled(3_000)
    before, after = bench.in_turns(partial(case_show, few), partial(case_show, many))
    work = f"`case show` on a gone case after {many:,} renames in its suite"
    show_ratio(work, after.seconds, f"after {few}", before.seconds, 10, after.peak)


def requests(bench: Bench) -> None:
    """requests to the bucket, with 48 uploads since the last compaction"""

    def upload(store: Store) -> None:
        for number in range(1, LOOSE_UPLOADS + 1):
            store.run("ingest", *bench.next_launch(BUSY, number))

    def show_requests(name: str) -> None:
        count, sequence = len(relay.requests), relay.longest_sequence()
        work = f"requests for the {name}, with {LOOSE_UPLOADS} loose uploads"
        show(work, f"{count}, and {sequence} in sequence", "30, and 8 in sequence", 0 < count <= 30 and sequence <= 8)

    local = bench.changed(BUSY, "loose", upload)
    relay, remote, pages = Relay(), bench.on_s3(local), paths(local)
    show_requests(gate(remote, bench.next_launch(BUSY, LOOSE_UPLOADS + 1), relay.env))
    for name in ["case page", "overview"]:
        with new_server(remote, relay.env) as address:
            relay.requests.clear()
            load(address, pages[name])
            show_requests(name)


def http(bench: Bench) -> None:
    """repeated reads under wrk"""
    script = Path(__file__).parents[1] / "http_load.py"
    if subprocess.run(
        [sys.executable, script, bench.binaries / "flakehouse", bench.history(UNIFORM).location]
    ).returncode:
        raise Failure("http_load.py stopped")
