"""What the Delta logs cost an upload, and how quickly another engine opens them."""

import time
from contextlib import closing
from http.client import HTTPConnection

from deltalake import DeltaTable
from histories import UNIFORM, Bench
from measure import Failure, serving, show, show_ratio
from relay import Relay

SHAPE = UNIFORM.sized(200, 30)


def delta_requests(bench: Bench) -> None:
    """the requests in sequence that the Delta logs add to an upload, through a checkpoint"""
    relay, store, counts = Relay(), bench.on_s3(bench.history(SHAPE)), []
    for number in range(1, 26):
        relay.requests.clear()
        store.run("ingest", *bench.next_launch(SHAPE, number), env=relay.env)
        whole = relay.longest_sequence()
        # An upload deletes nothing but old versions.
        relay.requests[:] = [
            request for request in relay.requests if b"_delta_log" not in request.line and b"?delete" not in request.line
        ]
        counts.append((whole - relay.longest_sequence(), whole))
    added, whole = max(counts)
    figure = f"{added} of {whole} at worst; {sorted(counts)[len(counts) // 2][0]} as a median"
    show("requests in sequence for the Delta logs", figure, "2", 0 < added <= 2)


def delta_opening(bench: Bench) -> None:
    """deltalake opens each table after 5,000 uploads to a server, against 50"""
    store, report = bench.empty(), (bench.simulate(UNIFORM.sized(10, 1)) / "next.xml").read_bytes()

    def opening() -> float:
        locations = store.rows("SELECT location FROM tables WHERE location IS NOT NULL")
        started = time.perf_counter()
        if not all([DeltaTable(location).schema().fields for (location,) in locations]) or not locations:
            raise Failure("a table has no columns")
        return time.perf_counter() - started

    times, sent, most = [], 0, max(round(5_000 * bench.scale), 50)
    for count in 50, most:
        with serving([str(store.binary), "--store", str(store.location)]) as address:
            for launch in range(sent, count):
                with closing(HTTPConnection(address)) as connection:
                    connection.request("POST", f"/v1/projects/default/launches?launch={launch}", report)
                    if (status := connection.getresponse().status) != 201:
                        raise Failure(f"upload {launch} was answered with {status}")
        sent = count
        times.append(bench.median(opening, times=9))
    show_ratio(f"opening the Delta tables after {most:,} uploads", times[1], "after 50", times[0], 1.2)
