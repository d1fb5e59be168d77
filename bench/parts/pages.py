"""What a person waits for: the gate and the dashboard."""

import subprocess
import sys
import time
from contextlib import AbstractContextManager
from pathlib import Path
from urllib.parse import urlencode

from histories import BUSY, UNIFORM, Bench
from http_load import get
from measure import Failure, Store, rows_of, serving, show, show_ratio
from relay import Relay

LOOSE_UPLOADS = 48


def paths(store: Store) -> dict[str, str]:
    [(case_id,)] = store.rows("SELECT case_id FROM case_scores ORDER BY flaky_score DESC NULLS LAST, case_id LIMIT 1")
    [(launch_id, environment)] = store.rows(
        "SELECT launch_id, environment FROM launches ORDER BY cases DESC, launch_time DESC LIMIT 1"
    )
    pages = {
        "overview": "",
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


def load(address: str, path: str) -> float:
    started = time.perf_counter()
    if (status := get(address, path).status) != 200:
        raise Failure(f"{path} answered {status}")
    return time.perf_counter() - started


def gate(store: Store, launch: list[str], env: dict[str, str] | None = None) -> str:
    """Runs the gate, and names it by its failures: with none, it reads no history."""
    return f"gate on {len(rows_of(store.run('gate', *launch, env=env, codes=(0, 1))))} failures"


def cold(bench: Bench) -> None:
    """the gate, and each page as a new server's first request, against DuckDB's plain replay"""
    store, launch = bench.history(BUSY), bench.next_launch(BUSY)
    seconds = bench.median(lambda: store.run("gate", *launch, codes=(0, 1)).seconds, times=3)
    show_ratio(f"the {gate(store, launch)}", seconds, "plain replay", bench.plain_replay, 0.015)

    def first_request(path: str) -> float:
        with new_server(store) as address:
            return load(address, path)

    for name, path in paths(store).items():
        ours = bench.median(first_request, path, times=3)
        show_ratio(f"the {name}, cold", ours, "plain replay", bench.plain_replay, 0.015)


def requests(bench: Bench) -> None:
    """requests to the bucket, with 48 uploads since the last compaction"""

    def make(folder: Path) -> None:
        store = bench.copy(bench.history(BUSY))
        for number in range(1, LOOSE_UPLOADS + 1):
            store.run("ingest", *bench.next_launch(BUSY, number))
        Path(store.location).replace(folder)

    def show_requests(name: str) -> None:
        count, sequence = len(relay.requests), relay.longest_sequence()
        work = f"requests for the {name}, with {LOOSE_UPLOADS} loose uploads"
        show(work, f"{count}, and {sequence} in sequence", "30, and 8 in sequence", 0 < count <= 30 and sequence <= 8)

    local = bench.store(bench.kept(bench.simulate(BUSY) / "loose", make))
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
