"""DuckDB on a store's own files. Only its SQL is timed: starting Python is not held against it."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from measure import THREADS, Failure, Store

FOLDER = Path(__file__).parent / "duckdb"
SCORES = "SELECT case_id, executions, failures, flaky_runs, retries, flagged FROM {}"
DEFECTS = "SELECT case_id, opened_launch_id, closed_launch_id FROM defects"

Rows = list[tuple[Any, ...]]


@contextmanager
def connected(store: Store) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config={"threads": THREADS}) as db:
        db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        db.read_parquet(f"{store.location}/results/**/*.parquet", hive_partitioning=False).create_view("attempts")
        for definitions in ["fold.sql", "views.sql"]:
            db.execute((FOLDER / definitions).read_text())
        yield db


def replay(store: Store, name: str) -> float:
    """Times a file of bench/duckdb, and checks that the store's scores and defects agree with it."""
    with connected(store) as db:
        started = time.perf_counter()
        db.execute((FOLDER / f"{name}.sql").read_text())
        seconds = time.perf_counter() - started
        pairs = [(SCORES.format("scores"), SCORES.format("case_scores"))]
        for theirs, ours in pairs + [(DEFECTS, DEFECTS)] * name.endswith("recompute"):
            expected, found = set(db.execute(theirs).fetchall()), set(store.rows(ours))
            if found != expected or (not found and ours != DEFECTS):
                raise Failure(f"{name} disagrees on {len(found ^ expected)} rows: {list(found ^ expected)[:5]}")
    return seconds


def query(store: Store, sql: str, found: Rows) -> float:
    """Times a query, and checks that it gives the rows `found`, in their order."""
    with connected(store) as db:
        started = time.perf_counter()
        expected = db.execute(sql).fetchall()
        seconds = time.perf_counter() - started
    if len(found) != len(expected) or not found:
        raise Failure(f"{len(found)} rows against DuckDB's {len(expected)} for {sql.splitlines()[0]}")
    for ours, theirs in zip(found, expected, strict=True):
        if not all(same(*pair) for pair in zip(ours, theirs, strict=True)):
            raise Failure(f"{ours} against DuckDB's {theirs} for {sql.splitlines()[0]}")
    return seconds


def same(ours: object, theirs: object) -> bool:
    """Floats are summed in another order on each side."""
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-6, abs_tol=1e-9)
    return ours == theirs
