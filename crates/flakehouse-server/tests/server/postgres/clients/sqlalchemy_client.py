"""SQLAlchemy over both psycopgs, and pandas over it, against the store that drivers.rs fills."""

from datetime import datetime, timezone

import pandas
import sqlalchemy as sa


def reflect(engine: sa.Engine) -> sa.MetaData:
    catalog = sa.inspect(engine)
    assert catalog.default_schema_name == "public"
    assert "public" in catalog.get_schema_names()
    tables, views = catalog.get_table_names(), catalog.get_view_names(schema="public")
    assert "case_scores" in tables and "case_runs" in views and not set(tables) & set(views)
    assert catalog.has_table("defects") and not catalog.has_table("nothing")
    assert "SELECT" in catalog.get_view_definition("case_runs")
    assert str(catalog.get_table_comment("daily_metrics")["text"]).startswith("One row per UTC day")
    assert catalog.get_pk_constraint("defects")["constrained_columns"] == []
    assert catalog.get_materialized_view_names() == [] and catalog.get_sequence_names() == []
    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    assert set(metadata.tables) == {*tables, *views}
    return metadata


def check_types(engine: sa.Engine, metadata: sa.MetaData) -> None:
    """Each table's values have the types that the catalog gave."""
    with engine.connect() as connection:
        for table in metadata.tables.values():
            for row in connection.execute(table.select().limit(1)):
                for column, value in zip(table.columns, row, strict=True):
                    assert value is None or isinstance(value, column.type.python_type), (column, value)


def read(engine: sa.Engine, metadata: sa.MetaData) -> None:
    scores, launches = metadata.tables["case_scores"], metadata.tables["launches"]
    flaky = sa.select(scores.c.name, scores.c.flaky_score).where(scores.c.name.startswith("it's", autoescape=True))
    assert pandas.read_sql(flaky, engine).to_dict("records") == [{"name": "it's flaky", "flaky_score": 0.4}]
    assert sorted(pandas.read_sql("case_scores", engine).flaky_score) == [0, 0.4]
    times = pandas.read_sql("SELECT launch_time FROM launches ORDER BY 1", engine).launch_time
    assert times[0] == datetime(2026, 1, 1, tzinfo=timezone.utc)
    with engine.connect() as connection, connection.begin_nested():
        late = sa.select(launches.c.launch_id).where(launches.c.launch_time > times[2].to_pydatetime())
        parts = connection.execute(late.execution_options(yield_per=3)).partitions()
        assert [len(part) for part in parts] == [3, 3, 1]


for driver in ("psycopg", "psycopg2"):
    engine = sa.create_engine(f"postgresql+{driver}:///flakehouse", pool_pre_ping=True)
    metadata = reflect(engine)
    read(engine, metadata)
    if driver == "psycopg":
        check_types(engine, metadata)
    engine.dispose()
