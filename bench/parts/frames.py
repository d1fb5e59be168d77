"""The Python package."""

import json
import statistics
import sys
import tempfile
import zipfile
from pathlib import Path

from histories import BUSY, Bench
from measure import Failure, run, show_ratio

SCRIPT = Path(__file__).parents[1] / "read_frame.py"


def polars(bench: Bench) -> None:
    """all attempts into polars through the wheel, against polars on the same files"""
    wheels = list(bench.binaries.glob("flakehouse-*.whl"))
    if len(wheels) != 1:
        raise Failure(f"expected one wheel in {bench.binaries}; .ci/build-wheel makes it")
    store, ways = bench.history(BUSY), ["flakehouse", "polars"]
    with tempfile.TemporaryDirectory() as package, zipfile.ZipFile(wheels[0]) as wheel:
        wheel.extractall(package)
        # The two take turns, so that a drift in the machine's speed hits both.
        costs = [
            run(sys.executable, SCRIPT, way, store.location, *store.attempt_files(), env={"PYTHONPATH": package})
            for way in ways * (1 + 3 * bench.repeats)
        ]
    # The first round pays for memory that the machine has never used.
    reads = [json.loads(cost.output) for cost in costs[len(ways) :]]
    attempts = store.attempts()
    if any((read["rows"], read["digest"]) != (attempts, reads[0]["digest"]) for read in reads):
        raise Failure("the two ways give different rows")
    ours, theirs = (statistics.median(read["seconds"] for read in reads[turn::2]) for turn in (0, 1))
    show_ratio(f"{attempts:,} attempts into polars", ours, "`polars.read_parquet`", theirs, 1.5)
