"""The search for suspects, on histories that have an order of running."""

from pathlib import Path

import duckdb
from histories import BUSY, LIMIT, Bench
from measure import Failure, Store, rows_of, show, show_ratio

from parts.pages import first_request

VICTIM, POLLUTER = "victim", "polluter"


def with_order(bench: Bench, name: str, rows: str, key: str) -> Store:
    """A store of these `rows`, in whose launches cases run in the order of `key`. The victim fails after the polluter."""

    def make(folder: Path) -> None:
        table = bench.work / "ordered.parquet"
        duckdb.sql(f"""
            COPY (
                WITH placed AS (SELECT *, dense_rank() OVER (launch ORDER BY {key}) AS position FROM ({rows})
                    WINDOW launch AS (PARTITION BY launch_id, environment))
                SELECT * REPLACE (CASE WHEN name <> '{VICTIM}' THEN status
                    WHEN min(position) FILTER (name = '{POLLUTER}') OVER (PARTITION BY launch_id, environment) < position
                    THEN 'failed' ELSE 'passed' END AS status)
                FROM placed
            ) TO '{table}'""")
        bench.store(folder).run(*LIMIT, "import", table)
        bench.store(folder).run(*LIMIT, "compact")
        table.unlink()

    return bench.kept_store(bench.work / "histories" / name, make)


def case_id(store: Store, name: str) -> str:
    return str(store.rows(f"SELECT case_id FROM case_paths WHERE name = '{name}'")[0][0])


def placed(bench: Bench) -> None:
    """one case's suspects and page, where the busy history ran shuffled"""
    busy = f"read_parquet('{bench.simulate(BUSY)}/*.parquet')"
    planted = f"""
        SELECT launch_id, environment, min(launch_time) AS launch_time, max(branch) AS branch, 'cart' AS suite,
            unnest(['{VICTIM}', '{POLLUTER}']) AS name, 'passed' AS status, 1 AS attempt
        FROM {busy} GROUP BY launch_id, environment"""
    rows = f"SELECT * FROM {busy} UNION ALL BY NAME {planted}"
    store = with_order(bench, f"busy-shuffled-{bench.cases(BUSY)}", rows, "hash(launch_id, environment, suite, name)")
    query = ["query", "suspects", f"case_id={case_id(store, VICTIM)}"]
    [cost] = bench.in_turns(lambda: store.run(*query), times=3)
    if POLLUTER not in rows_of(cost)[0]:
        raise Failure(f"the first suspect is {rows_of(cost)[0]}")
    show_ratio("one case's suspects", cost.seconds, "plain replay", bench.plain_replay, 0.05, cost.peak)
    page = bench.median(first_request, store, f"/projects/default/cases/{case_id(store, VICTIM)}", "Suspects", times=3)
    show("that case's page, cold, which waits a quarter of a second for them", f"{page:.3f} s")


def shuffled(bench: Bench) -> None:
    """every flake's suspects, among 20,000 tests in 40 shuffled runs"""
    cases = bench.scaled(20_000)
    for flakes in [25, 100]:
        rows = f"""
            SELECT CAST(launch AS TEXT) AS launch_id, '' AS environment, 'suite ' || test // 20 AS suite,
                TIMESTAMPTZ '2025-01-01' + to_hours(launch) AS launch_time,
                CASE test WHEN {cases - 1} THEN '{VICTIM}' WHEN {cases // 2} THEN '{POLLUTER}' ELSE 'test ' || test END AS name,
                CASE WHEN test < {flakes} AND hash(launch * {cases} + test) % 5 = 0 THEN 'failed' ELSE 'passed' END AS status
            FROM range(40) AS launches (launch), range({cases}) AS tests (test)"""
        store = with_order(bench, f"shuffled-{cases}-{flakes}", rows, "md5(launch_id || name)")
        cost = store.run("sql", "SELECT name, other_name FROM suspects")
        if (VICTIM, POLLUTER) not in rows_of(cost):
            raise Failure(f"the suspects are {rows_of(cost)}")
        figure = f"{cost.seconds:.1f} s, {cost.peak}; {len({name for name, _ in rows_of(cost)}) - 1} others accused"
        show(f"the suspects of {flakes} flakes among {cases:,} shuffled tests", figure)
