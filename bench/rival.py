"""DuckDB on a store's own files. Only its SQL is timed: starting Python is not held against it."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from measure import THREADS, Failure, Store

FOLDER = Path(__file__).parent / "duckdb"
SCORES = "SELECT case_id, executions, failures, flaky_runs, retries, flagged FROM {}"
DEFECTS = "SELECT case_id, opened_launch_id, closed_launch_id FROM defects"
ONE_TIME_A_LAUNCH = """
    SELECT stored.* REPLACE (earliest AS launch_time)
    FROM stored JOIN (SELECT launch_id, environment, min(launch_time) AS earliest FROM stored GROUP BY ALL)
    USING (launch_id, environment)
"""
# By default the rule leaves side branches out. DuckDB is timed on every run all the same.
ON_MAIN = f"{ONE_TIME_A_LAUNCH} WHERE branch = 'main'"

Rows = list[tuple[Any, ...]]


@contextmanager
def connected(store: Store, attempts: str) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config={"threads": THREADS}) as db:
        db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        db.read_parquet([str(file) for file in store.attempt_files()], hive_partitioning=False).create_view("stored")
        db.execute(f"CREATE VIEW attempts AS {attempts}")
        for definitions in ["fold.sql", "views.sql"]:
            db.execute((FOLDER / definitions).read_text())
        yield db


def timed(
    store: Store, sql: str, difference: Callable[[duckdb.DuckDBPyConnection, Rows], str | None], exactly: str
) -> float:
    """Times SQL on the files as they are, and fails with any `difference` from our answer.

    Where the answer differs, it is checked again on `exactly` the attempts that we count. That is not timed.
    """
    times = []
    for attempts in "FROM stored", exactly:
        with connected(store, attempts) as db:
            started = time.perf_counter()
            rows = db.execute(sql).fetchall()
            times.append(time.perf_counter() - started)
            found = difference(db, rows)
        if not found:
            return times[0]
    raise Failure(f"{found} for {sql.splitlines()[0]}")


def replay(store: Store, name: str) -> float:
    """Times a file of bench/duckdb, and checks that the store's scores and defects agree with it."""

    def difference(db: duckdb.DuckDBPyConnection, _: Rows) -> str | None:
        pairs = [(SCORES.format("scores WHERE executions > 0"), SCORES.format("case_scores WHERE executions > 0"))]
        for theirs, ours in pairs + [(DEFECTS, DEFECTS)] * name.endswith("recompute"):
            expected, found = set(db.execute(theirs).fetchall()), set(store.rows(ours))
            if found != expected or (not found and ours != DEFECTS):
                return f"{len(found ^ expected)} rows differ, such as {list(found ^ expected)[:5]},"
        return None

    return timed(store, (FOLDER / f"{name}.sql").read_text(), difference, ON_MAIN)


def query(store: Store, sql: str, found: Rows) -> float:
    """Times a query, and checks that it gives the rows `found`, in their order."""

    def difference(_: duckdb.DuckDBPyConnection, expected: Rows) -> str | None:
        if len(found) != len(expected) or not found:
            return f"{len(found)} rows against DuckDB's {len(expected)}"
        for ours, theirs in zip(found, expected, strict=True):
            if not all(same(*pair) for pair in zip(ours, theirs, strict=True)):
                return f"{ours} against DuckDB's {theirs}"
        return None

    return timed(store, sql, difference, ONE_TIME_A_LAUNCH)


def same(ours: object, theirs: object) -> bool:
    """Floats are summed in another order on each side."""
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-6, abs_tol=1e-9)
    return ours == theirs
