"""Writes to, or reads, the store in the working folder, as docs/store.md says other engines may."""

import sys
from datetime import datetime, timezone
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable


def write() -> None:
    folder = Path("results/project=shop/nightly")
    folder.mkdir()
    time = datetime(2026, 2, 1, tzinfo=timezone.utc)
    row = {"launch_id": "arrow", "launch_time": time, "suite": "cart", "name": "a", "status": "passed"}
    pq.write_table(pa.Table.from_pylist([row]), folder / "arrow.parquet")
    duckdb.sql(
        """SELECT 'duck' AS launch_id, TIMESTAMP '2026-02-01 12:00' AS launch_time, 'cart' AS suite,
            'a' AS name, 'failed' AS status, NULL AS message, 12 AS duration_ms"""
    ).write_parquet(str(folder / "duck.parquet"))


def read() -> None:
    duckdb.register("attempts", DeltaTable("results/project=shop").to_pyarrow_dataset())
    for table in ["case_scores", "defects"]:
        duckdb.register(table, DeltaTable(f"state/project=shop/tables/{table}").to_pyarrow_dataset())
    queries = {
        "attempts": """SELECT count(*), count(*) FILTER (case_id = left(md5(suite || chr(31) || name), 16))
            FROM attempts WHERE project = 'shop'""",
        "scores": "SELECT name, flaky_score FROM case_scores",
        "defects": "SELECT name, status FROM defects",
    }
    for label, sql in queries.items():
        for row in duckdb.sql(sql).fetchall():
            print(label, *row)


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]]()
