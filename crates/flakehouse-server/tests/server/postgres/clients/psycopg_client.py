"""psycopg against the store that drivers.rs fills. The arguments are the server's URL and the store's folder."""

import os
import sys
import threading
import time
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from urllib.request import Request, urlopen

import psycopg

URL, STORE = sys.argv[1], Path(sys.argv[2])
connection = psycopg.connect()


def check(sql: str, values: list[object], expected: list[tuple[object, ...]]) -> None:
    for binary in (False, True):
        found = connection.execute(sql, values, binary=binary).fetchall()
        assert found == expected, (sql, binary, found)


def refused(sql: str, error: type[Exception]) -> None:
    try:
        connection.execute(sql)
    except error:
        connection.rollback()
    else:
        raise AssertionError(sql)


scores = "SELECT name, executions, flaky_score, flagged FROM case_scores"
check(f"{scores} WHERE name = %s", ["it's flaky"], [("it's flaky", 10, 0.4, True)])
check(f"{scores} WHERE name = %s", ["' OR true --"], [])
steady = f"{scores} WHERE flaky_score < %s AND executions >= %s AND flagged = %s"
check(steady, [0.1, 10, False], [("removes", 10, 0, False)])
check("SELECT name FROM case_scores WHERE name = ANY(%s) LIMIT %s", [["removes", "other"], 1], [("removes",)])
last = datetime(2026, 1, 3, 6, tzinfo=timezone.utc)
check("SELECT launch_id, launch_time, url FROM launches WHERE launch_time >= %s", [last], [("10", last, None)])
check("SELECT %s, %s", [7, "seven"], [(7, "seven")])
check("SELECT count(*) FROM launches WHERE cases = ANY(%s) AND cases > %s", [[2, 3], "1"], [(10,)])
check("SELECT count(*) FROM generate_series(1, %s)", [3], [(3,)])
samples = [date(2026, 1, 2), last, timedelta(days=1, seconds=2), Decimal("0.0012"), b"\0\\", [1, None], 0.1]
for value in samples:
    for mark in ("%t", "%b"):
        check(f"SELECT {mark}", [value], [(value,)])
check("SELECT NULL::interval, row_number() OVER (), ARRAY[]::int[]", [], [(None, 1, [])])

refused("DROP TABLE defects", psycopg.errors.ReadOnlySqlTransaction)
refused("SELECT nothing FROM defects", psycopg.ProgrammingError)

# A savepoint keeps the transaction alive.
with connection.transaction():
    try:
        with connection.transaction():
            connection.execute("SELECT nothing")
    except psycopg.ProgrammingError:
        check("SELECT 1", [], [(1,)])

for binary in (False, True):
    with connection.cursor("launches", binary=binary) as cursor:
        cursor.execute("SELECT launch_id FROM launches WHERE cases = %s ORDER BY launch_time", [2])
        assert cursor.fetchmany(2) == [("1",), ("2",)]
        cursor.scroll(6)
        assert list(cursor) == [("9",), ("10",)]

with connection.cursor().copy(f"COPY ({scores} WHERE flagged) TO STDOUT (FORMAT binary)") as copy:
    copy.set_types(["text", "int8", "float8", "bool"])
    assert list(copy.rows()) == [("it's flaky", 10, 0.4, True)]

# The driver learns of a new zone, and of its undoing.
connection.execute("SET TIME ZONE 'Asia/Tokyo'")
assert str(connection.info.timezone) == "Asia/Tokyo"
connection.rollback()
assert connection.info.parameter_status("TimeZone") == "UTC"
with psycopg.connect(options="-c timezone=Europe/Paris") as other:
    assert other.execute("SELECT timestamptz '2026-01-01 00:00Z'::text").fetchone() == ("2026-01-01 01:00:00+01",)

stopped = threading.Event()


def cancel() -> None:
    while not stopped.wait(0.5):
        connection.cancel()


canceller = threading.Thread(target=cancel)
canceller.start()
refused("SELECT max(value % 7) FROM generate_series(1, 9000000000000000000)", psycopg.errors.QueryCanceled)
stopped.set()
canceller.join()

# A prepared statement reads the store as it is at each execution, unless the transaction is repeatable.
count = "SELECT count(*) FROM attempts WHERE name = %s"
assert connection.execute(count, ["new"], prepare=True).fetchone() == (0,)
repeatable = psycopg.connect()
repeatable.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
repeatable.execute("SELECT 1")
token = {"Authorization": f"Bearer {os.environ['PGPASSWORD']}"}
report = b'<testsuite><testcase name="new"/></testsuite>'
urlopen(Request(f"{URL}/v1/projects/shop/launches?launch=11&refresh=false", report, token)).close()
assert repeatable.execute(count, ["new"]).fetchone() == (0,)
repeatable.commit()
assert repeatable.execute(count, ["new"]).fetchone() == (1,)
repeatable.close()
assert connection.execute(count, ["new"], prepare=True).fetchone() == (1,)

# Revoking a token ends the connections that it opened.
(STORE / "state/tokens/notebook.json").unlink()
try:
    for _ in range(3000):
        connection.execute("SELECT 1")
        time.sleep(0.2)
except psycopg.OperationalError as error:
    assert "revoked" in str(error), error
else:
    raise AssertionError("the connection outlived its token")
