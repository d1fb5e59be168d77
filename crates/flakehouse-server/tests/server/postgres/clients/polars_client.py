"""polars through connectorx and ADBC, which both read by binary COPY, against the store that drivers.rs fills."""

import os
from datetime import date, datetime, timezone

import polars
from adbc_driver_postgresql import dbapi

URI = "postgresql://{PGUSER}:{PGPASSWORD}@{PGHOST}:{PGPORT}/flakehouse".format_map(os.environ)

SQL = """
SELECT name, executions, flaky_score, flagged, last_seen_at, last_seen_at::date AS day,
    ARRAY[name] AS names, NULL AS nothing
FROM case_scores WHERE {} ORDER BY name
"""
LAST = datetime(2026, 1, 3, 6, tzinfo=timezone.utc)
ROWS = [
    ("it's flaky", 10, 0.4, True, LAST, date(2026, 1, 3), ["it's flaky"], None),
    ("removes", 10, 0.0, False, LAST, date(2026, 1, 3), ["removes"], None),
]

for engine in ("connectorx", "adbc"):
    for condition, expected in (("true", ROWS), ("false", [])):
        frame = polars.read_database_uri(SQL.format(condition), URI, engine=engine)
        assert frame.rows() == expected and frame.width == 8, (engine, frame)
    assert polars.read_database_uri("SELECT * FROM attempts", URI, engine=engine).height == 20

parts = polars.read_database_uri("SELECT name, attempt FROM attempts", URI, partition_on="attempt", partition_num=1)
assert parts.height == 20

with dbapi.connect(URI) as connection:
    assert str(connection.adbc_get_table_schema("case_scores").field("flaky_score").type) == "double"
    [database] = connection.adbc_get_objects(db_schema_filter="public", table_name_filter="defects").read_all().to_pylist()
    [table] = database["catalog_db_schemas"][0]["db_schema_tables"]
    assert "defect_id" in [column["column_name"] for column in table["table_columns"]]
    with connection.cursor() as cursor:
        cursor.execute("SELECT name FROM case_scores WHERE flaky_score > $1", (0.1,))
        assert cursor.fetchall() == [("it's flaky",)]
